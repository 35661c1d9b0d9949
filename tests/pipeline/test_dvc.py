import json
import shutil

import pytest

pytestmark = pytest.mark.slow
SCAN_FREE = ["results/tiny/models", "results/tiny/runs", "results/tiny/report", ".snakemake/metadata"]


def repro(project):
    return project.jobs(project.run("dvc", "repro"))


@pytest.fixture
def versioned(finished, tmp_path):
    """Run by Snakemake, then recorded by DVC, which must find nothing to compute."""
    finished.commit()
    assert finished.run("dvc", "remote", "list").strip() == ""
    assert repro(finished) == set()
    finished.run("dvc", "remote", "add", "--default", "store", tmp_path / "store")
    finished.commit()
    return finished


def test_a_clone_that_pulls_has_nothing_to_do_and_still_notices_a_change(versioned, tmp_path):
    versioned.run("dvc", "push")
    clone = versioned.clone(tmp_path / "clone")
    clone.run("dvc", "pull")
    assert repro(clone) == set()
    assert clone.run("git", "status", "--porcelain") == ""
    assert clone.dice() == versioned.dice()

    clone.configure(rows={"edcp": {"options": {"rate": 5.0}}})
    assert repro(clone) == {"stream/fundus/edcp/plain-A", "measure/fundus/edcp", "report", "scans"}
    assert "edcp" in clone.run("dvc", "metrics", "show")
    changed = json.loads(clone.run("dvc", "metrics", "diff", "--json"))["results/tiny/report/metrics.json"]
    assert changed and all("edcp" in name for name in changed)
    clone.run("dvc", "plots", "show")
    assert '"running_dice"' in (clone / "dvc_plots/index.html").read_text()


def test_checkpoints_and_tables_can_be_pushed_without_a_scan(versioned, tmp_path):
    versioned.run("dvc", "push", *SCAN_FREE)
    pushed = {path.read_bytes() for path in (tmp_path / "store").rglob("*") if path.is_file()}
    scans = [path for folder in ("data", "results/tiny/scans") for path in (versioned / folder).rglob("*.*")]
    assert scans and not [path for path in scans if path.is_file() and path.read_bytes() in pushed]
    clone = versioned.clone(tmp_path / "clone")
    clone.run("dvc", "pull", *SCAN_FREE)
    assert (clone / "results/tiny/models/fundus/plain/A.safetensors").exists()
    assert clone.dice() == versioned.dice()


def test_a_clone_with_no_remote_rebuilds_the_same_results_and_snakemake_then_rests(versioned, tmp_path):
    clone = versioned.clone(tmp_path / "clone")
    clone.run("dvc", "remote", "remove", "store")
    shutil.copytree(versioned / "data/originals", clone / "data/originals")
    assert {"gather/fundus", "train/fundus/plain/A", "report"} < repro(clone)
    assert clone.pending() == set()
    assert clone.dice() == versioned.dice()
