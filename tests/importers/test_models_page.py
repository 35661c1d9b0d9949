import re
import shlex
import shutil
from pathlib import Path

import nibabel
import pytest
import torch

from tests.importers.helpers import blobs, command, volume
from tests.importers.test_bundle import KINDS, make

PAGE = (Path(__file__).parents[2] / "docs/models.md").read_text()


@pytest.mark.filterwarnings("ignore")
def test_the_pages_commands_run(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source, task = (re.search(rf"```{kind}\n(.*?)```", PAGE, re.DOTALL)[1] for kind in ("python", "yaml"))
    Path("own_net.py").write_text(source)
    Path("task.yaml").write_text(task.replace("96", "16"))
    exec(source, names := {})
    torch.save({"state_dict": names["build"]().state_dict()}, "last.ckpt")
    torch.jit.save(torch.jit.script(names["build"]()), "model.ts")
    shutil.copytree(trained, Path("nnUNet_results/Dataset001_X", trained.name))
    make(Path("spleen_ct_segmentation"), *KINDS["windows"])
    for folder, count in (("scans", 1), ("imagesTs", 2), ("a_few", 2)):
        Path(folder).mkdir()
        for index, channel in enumerate(blobs(0, (16, 16, 12))[0][:count]):
            nibabel.save(volume(channel), f"{folder}/case_{index:04}.nii.gz")
    for line in re.findall(r"^edcp (.* --out .*)$", PAGE, re.MULTILINE):
        command(*(words := shlex.split(line)))
        assert Path(words[words.index("--out") + 1]).exists()
        shutil.rmtree("masks", ignore_errors=True)
