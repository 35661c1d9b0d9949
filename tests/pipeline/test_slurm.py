"""`make test-slurm` runs these beside a SLURM of their own."""

import re

import pytest

pytestmark = pytest.mark.slurm
PROFILE = "workflow/profiles/slurm"


@pytest.fixture
def project(fresh):
    profile = fresh / PROFILE / "config.yaml"
    site = profile.read_text().replace("# slurm_partition: cpu", "slurm_partition: main")
    profile.write_text(site + "slurm-init-seconds-before-status-checks: 2\n")
    return fresh


def submitted(project):
    """The requests of the project's jobs, by rule."""
    lines = project.run("scontrol", "--oneliner", "show", "jobs").splitlines()
    jobs = [dict(re.findall(r"(\S+?)=(\S*)", line)) for line in lines if str(project.folder) in line]
    return [(job["Comment"].split("_")[1], job) for job in jobs]


def test_every_rule_states_its_needs_and_a_failed_job_is_retried(project):
    failing_once = "\nif not Path('failed').exists():\n    Path('failed').touch()\n    raise SystemExit(1)\n"
    with (project / "edcp/pipeline/jobs/train.py").open("a") as file:
        file.write(failing_once)
    project.run("snakemake", "--profile", PROFILE)
    jobs = submitted(project)
    training = [(job["JobState"], job["MinMemoryNode"]) for rule, job in jobs if rule == "train"]
    assert training == [("FAILED", "16000M"), ("COMPLETED", "32000M")]
    assert {rule for rule, job in jobs if "gpu" in job.get("TresPerJob", "")} == {"train", "stream", "measure", "scans"}
    assert {job["TimeLimit"] for rule, job in jobs if rule == "train"} == {"12:00:00"}
    assert project.beside("results/tiny/runs/fundus/edcp.cost.json") == set()
    assert project.pending() == set()


def test_dvc_repro_submits_the_jobs(project):
    project.commit()
    project.run("dvc", "repro", EDCP_PROFILE=PROFILE)
    assert {rule for rule, _ in submitted(project)} >= {"preprocess", "train", "stream", "report"}
    assert "results/tiny/models" in (project / "dvc.lock").read_text()
    assert project.pending() == set()
