"""docs/own-method.md, run as it is written."""

import re
import shutil
import sys

import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

import edcp
from edcp.adaptation.catalogue import method_names
from edcp.cli.main import app
from edcp.pipeline.config import load_config
from edcp.pipeline.plan import Plan
from edcp.pipeline.project import TEMPLATE, lay_out
from edcp.tasks import TASKS
from tests.adaptation.tiny import adapt, stream, tiny
from tests.pipeline.conftest import Project, forget_code


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", (TEMPLATE / "docs/own-method.md").read_text(), re.DOTALL)


def follow(folder):
    (folder / "mine.py").write_text("\n\n".join(blocks("python")))
    (folder / "config/config.yaml").write_text(blocks("yaml")[0])


def append(file, text):
    file.write_text(f"{file.read_text()}\n{text}\n")


@pytest.fixture
def project(tmp_path, monkeypatch):
    lay_out(tmp_path)
    follow(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield tmp_path
    sys.modules.pop("mine", None)
    forget_code()


def orders():
    forget_code()
    return {out: job.order for out, job in Plan(load_config()).jobs.items()}


def test_the_method_is_short_and_passes_the_check(project):
    assert len(blocks("python")[0].splitlines()) <= 30
    assert edcp.check_method("mine:Mine", cases=3) is None
    bolder, plain = (adapt(tiny(), method, neighbours=1, learning_rate=0.1) for method in ("mine:Bolder", "vptta"))
    assert (bolder(stream(2)) - plain(stream(2))).flatten(1).any(1).tolist() == [False, True]


@pytest.mark.parametrize("edited", ["mine.py", "helper.py"])
def test_an_edit_changes_the_orders_of_just_its_rows(project, edited):
    (project / "helper.py").write_text("")
    append(project / "mine.py", "import helper")
    before = orders()
    append(project / edited, "EDITED = True")
    changed = {out for out, order in orders().items() if order != before[out]}
    assert "mine" not in sys.modules
    assert {re.sub(r"(\.cost\.json|/plain-A\.csv)$", "", out) for out in changed if "/scans/" not in out} == {
        f"results/tiny/runs/fundus/{row}" for row in ("mine", "mine-loose")
    }


def test_segment_takes_it_from_the_current_folder(project, monkeypatch):
    monkeypatch.setattr("edcp.process.tune_process", lambda: None)
    task = TASKS["fundus"].model_copy(update={"preprocessing": edcp.Preprocessing(size=(32, 32))})
    edcp.save_model(edcp.ResUNet34(3, 2), project / "model.safetensors", task)
    Image.effect_noise((40, 40), 50).convert("RGB").save("scan.png")
    options = ["--method", "mine:Mine", "--option", "pull=0.1", "--state", "state"]
    words = ["segment", "model.safetensors", "scan.png", "--out", "masks", *options]
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    assert pd.read_csv("masks/summary.csv")["method"].tolist() == ["mine:Mine"]


@pytest.mark.slow
@pytest.mark.parametrize("programs", ["wheel"], indirect=True)
def test_the_guide_gives_a_row_beside_every_baseline(programs, tmp_path):
    project = Project(tmp_path / "project")
    project.folder.mkdir()
    project.run(programs / "edcp", "init", ".")
    follow(project.folder)
    check, pipeline, segment = blocks("sh")

    def shell(command):
        return project.run(
            "bash", "-ec", f'PATH="{programs}:$PATH"; snakemake() {{ python -m snakemake "$@"; }}; {command}'
        )

    shell(check)
    shell(pipeline)
    runs = {path.parent.name: pd.read_csv(path) for path in (project / "results/tiny/runs/fundus").glob("*/*.csv")}
    assert {each["method"][0] for each in runs.values()} == {*method_names(), "mine:Mine"}
    assert runs["mine"]["trained"].all() and (runs["mine"]["backward_passes"] == 1).all()
    tables = list((project / "results/tiny/report/tables/fundus").glob("*.tex"))
    assert tables and all("mine-loose" in table.read_text() for table in tables)

    append(project / "mine.py", "EDITED = True")
    rerun = project.jobs(shell(f"{pipeline.strip()} --dry-run"))
    assert {job.split("/")[2] for job in rerun if not job.startswith(("report", "scans"))} == {"mine", "mine-loose"}

    (project / "scans").mkdir()
    shutil.copy(min((project / "data/tiny/raw").rglob("*.png")), project / "scans")
    shell(segment)
    assert list((project / "masks").rglob("*.png"))
