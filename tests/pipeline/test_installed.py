"""The package as users install it, outside the checkout."""

import tomllib

import nibabel
import pytest
import yaml

from edcp.pipeline.project import TEMPLATE
from tests.importers.helpers import assert_agree, blobs, own_mask, trained_nnunet, volume
from tests.pipeline.conftest import Project

VERSION = tomllib.loads((TEMPLATE / "pyproject.toml").read_text())["project"]["version"]


def test_the_citation_names_this_version():
    assert yaml.safe_load((TEMPLATE / "CITATION.cff").read_text())["version"] == VERSION


@pytest.fixture(scope="module")
def nnunet(tmp_path_factory):
    """A results folder, a case's scans, and the mask that nnU-Net itself gives."""
    root = tmp_path_factory.mktemp("nnunet")
    folder, scans = trained_nnunet(root), root / "scans"
    scans.mkdir()
    for index, channel in enumerate(blobs(9)[0]):
        nibabel.save(volume(channel, (1.7, 2.4, 2.6)), scans / f"case_{index:04}.nii.gz")
    return folder, scans, own_mask(folder, scans)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_it_segments_with_an_nnunet_and_runs_the_pipeline(programs, nnunet, tmp_path):
    project, (folder, scans, expected) = Project(tmp_path / "project"), nnunet
    project.folder.mkdir()
    project.run(programs / "edcp", "segment", folder, scans, "--out", "masks", "--precision", "float32")
    (mask,) = (project / "masks").rglob("*.nii.gz")
    assert_agree(nibabel.load(mask).get_fdata(), expected)

    project.run(programs / "edcp", "init", ".")
    assert "--force" in project.run(programs / "edcp", "init", ".", fails=True)
    snakemake = [programs / "python", "-m", "snakemake", "--cores", 2]
    project.configure(preset="tiny").run(*snakemake)
    assert (project / "results/tiny/scans/report.html").exists()

    # A release with the same code and another number.
    (installed,) = programs.parent.glob(f"lib/*/site-packages/edcp-{VERSION}.dist-info")
    metadata = installed.rename(installed.with_name("edcp-9.0.dist-info")) / "METADATA"
    metadata.write_text(metadata.read_text().replace(f"Version: {VERSION}", "Version: 9.0"))
    assert "Nothing to be done" in project.run(*snakemake, "--dry-run")
