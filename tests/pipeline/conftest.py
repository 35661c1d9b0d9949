"""The real workflow with the tiny preset, in folders of its own with their own copy of the package."""

import base64
import csv
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from edcp.datasets.gather import gather
from edcp.datasets.sources import Phantoms, Source
from edcp.pipeline import code, imports
from edcp.pipeline.config import merged
from edcp.pipeline.project import PACKAGE, TEMPLATE, lay_out

ENVIRONMENT = {
    **os.environ,
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "CUDA_VISIBLE_DEVICES": "",
    **dict.fromkeys(["GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"], "Test"),
    **dict.fromkeys(["GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"], "test@example.com"),
}


@dataclass
class Project:
    folder: Path

    def __truediv__(self, name):
        return self.folder / name

    def start(self, *command, **environment):
        return subprocess.Popen(
            [str(part) for part in command],
            cwd=self.folder,
            env=ENVIRONMENT | {"DVC_SITE_CACHE_DIR": f"{self.folder}.dvc"} | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def run(self, *command, fails=False, **environment):
        process = self.start(*command, **environment)
        output, _ = process.communicate()
        assert bool(process.returncode) == fails, output
        return output

    def snakemake(self, *arguments, **options):
        return self.run("snakemake", *arguments, "--cores", 2, "--resources", "gpu=1", **options)

    def pending(self, *arguments):
        return self.jobs(self.snakemake(*arguments, "--dry-run"))

    @staticmethod
    def jobs(output):
        """The jobs that Snakemake announced, named like their logs: `stream/fundus/edcp/plain-A`."""
        return set(re.findall(r"^ +log: results/\w+/logs/(\S+)\.log", output, re.MULTILINE))

    def configure(self, **changes):
        path = self / "config/config.yaml"
        values = yaml.safe_load(path.read_text())
        path.write_text(yaml.safe_dump(values | {key: merged(values.get(key), changes[key]) for key in changes}))
        return self

    def edit(self, name):
        with (self / name).open("a") as file:
            file.write("\nEDITED = True\n")

    def copy(self, folder):
        return Project(shutil.copytree(self.folder, folder, symlinks=True))

    def commit(self):
        self.run("git", "init", "--quiet")
        self.run("git", "add", "-A")
        self.run("git", "commit", "--quiet", "--allow-empty", "--message", "Run")

    def clone(self, folder):
        self.run("git", "clone", "--quiet", ".", folder)
        return Project(folder)

    def dice(self):
        """Every case's Dice, as written."""
        runs = self / "results/tiny/runs"
        found = {
            str(path.relative_to(runs)): [
                [value for column, value in line.items() if "dice" in column]
                for line in csv.DictReader(path.read_text().splitlines())
            ]
            for path in runs.glob("*/*/[!.]*.csv")
        }
        assert found and all(lines and all(lines) for lines in found.values())
        return found

    def spans(self):
        """When each output's job began and ended, by Snakemake's records."""
        records = {path.name: json.loads(path.read_text()) for path in (self / ".snakemake/metadata").iterdir()}
        return {
            base64.urlsafe_b64decode(name).decode(): (record["starttime"], record["endtime"])
            for name, record in records.items()
        }

    def beside(self, output):
        """The outputs whose jobs ran at some time together with this one's."""
        spans = self.spans()
        began, ended = spans.pop(output)
        return {other for other, (start, end) in spans.items() if start < ended and began < end}


def forget_code():
    """As a new process would."""
    for cached in (code.code_digest, code._places, code._source, code._release, code._pins, imports.imports_of):
        cached.cache_clear()


def new_project(folder):
    lay_out(folder)
    shutil.copytree(PACKAGE, folder / "edcp")
    return Project(folder).configure(preset="tiny")


@pytest.fixture
def fresh(tmp_path):
    return new_project(tmp_path / "fresh")


@pytest.fixture(params=["wheel", "git"])
def programs(request, tmp_path, monkeypatch):
    """Of a new environment that borrows this one's libraries, but not its editable edcp. Nothing is downloaded."""
    monkeypatch.setitem(ENVIRONMENT, "PYTHONPATH", "")
    run, programs = Project(tmp_path).run, tmp_path / "venv/bin"
    run(sys.executable, "-m", "venv", "--without-pip", programs.parent)  # whose old setuptools would hide ours
    next(programs.parent.glob("lib/*/site-packages")).joinpath("borrowed.pth").write_text(sysconfig.get_path("purelib"))
    address = f"git+{TEMPLATE.as_uri()}".replace("///", "//localhost/")  # older pips ask a git address for a host
    if request.param == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path / "dist", TEMPLATE)
        address = next(tmp_path.glob("dist/*.whl")).as_uri()
    install = [programs / "python", "-m", "pip", "install"]
    run(*install, "--no-index", "--no-build-isolation", f"edcp[pipeline,nnunet] @ {address}")
    assert str(programs.parent) in run(programs / "python", "-c", "import edcp; print(edcp.__file__)")
    return programs


@pytest.fixture(scope="session")
def reference(tmp_path_factory):
    """One unbroken run, on the user's own folder of scans. Tests only read it."""
    project = new_project(tmp_path_factory.mktemp("reference") / "project")
    originals = project / "data/originals/it's $(my) {scans}"
    gather(Source(layout="vptta", phantoms=Phantoms(count=8, size=(48, 48)), domains=("A", "B")), originals)
    with (project / "config/config.yaml").open("a") as file:
        file.write(f'data: {{fundus: {{path: "{originals.relative_to(project.folder)}"}}}}\n')
    preset = project / "config/presets/tiny.yaml"
    preset.write_text(re.sub(r"phantoms: {.*?}, ", "", preset.read_text()))
    project.snakemake()
    return project


@pytest.fixture
def finished(reference, tmp_path):
    yield reference.copy(tmp_path / "finished")
    shutil.rmtree(tmp_path / "finished")
