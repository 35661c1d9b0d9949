"""The examples in the README and the docs run, and their links lead somewhere."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from edcp.cli.main import app
from edcp.datasets.phantoms.fundus import CAMERAS, eye

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "config/README.md", *sorted(ROOT.glob("docs/*.md"))]
# tests/importers has the first page's models, nnU-Net's too, and tests/pipeline has the second's project.
RUN_HERE = [page for page in PAGES if page.name not in ("models.md", "own-method.md", "drishti.md")]
COMMAND = re.compile(r"^(?:\$ )?edcp ((?:check|train|segment|compare) (?!nnUNet).*)$", re.MULTILINE)
BRIEFLY = ["--steps", "2", "--size", "32", "--encoder", "random"]


def python_of(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))


def name(page):
    return str(page.relative_to(ROOT))


def run(command):
    words = shlex.split(command)
    result = CliRunner().invoke(app, words + (BRIEFLY if words[0] == "train" else []), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    if "--out" in words:
        assert Path(words[words.index("--out") + 1]).exists()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """What the examples take for granted: `cases.csv`, and its pictures in `scans/`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr("edcp.process.tune_process", lambda: None)
    lines = ["image,mask,domain"]
    for number in range(4):
        picture, labels = eye(np.random.default_rng(number), (64, 64), CAMERAS[number % 2])
        for kind, array in (("scans", picture), ("labels", labels)):
            Path(kind).mkdir(exist_ok=True)
            Image.fromarray(array).save(f"{kind}/{number}.png")
        lines.append(f"scans/{number}.png,labels/{number}.png,{'AB'[number % 2]}")
    Path("cases.csv").write_text("\n".join(lines))


@pytest.mark.parametrize(
    "page", [page for page in RUN_HERE if python_of(page) or COMMAND.search(page.read_text())], ids=name
)
def test_a_pages_examples_run(page, folder):
    source, commands = python_of(page), COMMAND.findall(page.read_text())
    exec(compile(source, name(page), "exec"), {})
    Path("mynet.py").write_text(source)
    if commands and commands[0].startswith(("segment model.safetensors", "compare")):
        run("train cases.csv --task fundus --domain A --out model.safetensors")
    for command in commands:
        run(command)
        shutil.rmtree("masks", ignore_errors=True)


def test_the_drishti_guide_leads_to_ratios_and_their_errors(folder):
    for number, part in enumerate(["Training"] * 4 + ["Test"] * 2):
        picture, labels = eye(np.random.default_rng(number), (64, 64), CAMERAS[0])
        case = f"drishtiGS_{number:03}"
        files = {f"Images/{case}.png": picture}
        for word, region in {"OD": labels > 0, "cup": labels == 2}.items():
            files[f"GT/{case}/SoftMap/{case}_{word}segSoftmap.png"] = region * np.uint8(255)
        for file, array in files.items():
            (path := Path("Drishti-GS", part, file)).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(array).save(path)
    guide = (ROOT / "docs/drishti.md").read_text()
    for command in re.findall(r"^edcp ((?:manifest|train|segment) .*)$", guide, re.MULTILINE):
        run(command)
    page = Path("masks/review.html").read_text("utf-8")
    assert len(columns := re.findall(r"`(\w*_ratio\w*)`", guide)) == 3
    assert all(f'"{column}"' in page.partition('id="listing">')[2].partition("\n")[0] for column in columns)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_a_pages_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)$", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
