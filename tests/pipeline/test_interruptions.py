"""Kills and full disks: the same command must go on, and end where an unbroken run does."""

import os
import random
import re
import shutil
import signal
import subprocess

import pytest

pytestmark = pytest.mark.slow
MODEL = "results/tiny/models/fundus/plain/A.safetensors"
KILLS = 20


def test_twenty_kills_change_no_result(fresh, tmp_path):
    """Checkpoints are made frequent, and jobs long enough for a kill to fall between two of them."""
    for name in ("edcp/training/checkpoint.py", "edcp/inference/resuming.py"):
        text = re.sub(r"(?m)^(SHORTEST_INTERVAL[A-Z_, ]* = )5.0", r"\g<1>0.5", (fresh / name).read_text())
        (fresh / name).write_text(re.sub(r"(?m)^WORK_PER_PAUSE = .*", "WORK_PER_PAUSE = 2", text))
    fresh.configure(training={"steps": 40}, experiments={"main": {"rounds": 20, "show": ["table1"]}})
    unbroken = fresh.copy(tmp_path / "unbroken")
    unbroken.snakemake()
    generator, kills, interrupted = random.Random(0), 0, set()
    # Where a kill falls depends on the machine's speed, so go on until both kinds of job have been hit.
    while kills < KILLS or (interrupted != {"models", "runs"} and kills < 3 * KILLS):
        project = fresh.copy(tmp_path / f"after-{kills}")
        for attempt in range(KILLS):
            process = project.start("snakemake", "--cores", 2, "--resources", "gpu=1")
            try:
                # Later tries last longer, so that a slow machine gets there too.
                output, _ = process.communicate(timeout=generator.uniform(2, 14 + 2 * attempt))
                assert process.returncode == 0, output
                break
            except subprocess.TimeoutExpired:
                # Killing Snakemake alone leaves its jobs running beside the next try.
                generator.choice([os.killpg, os.killpg, os.kill])(process.pid, signal.SIGKILL)
                process.wait()
                kills += 1
                interrupted |= {path.relative_to(project.folder).parts[2] for path in project.folder.rglob(".resume.*")}
        assert project.pending() == set()
        assert project.dice() == unbroken.dice()
        assert (project / MODEL).read_bytes() == (unbroken / MODEL).read_bytes()
    assert interrupted == {"models", "runs"}


FILLING = """
set -eu
mkdir "$1"
mount -t tmpfs -o size=600m none "$1"
cp -a . "$1"
cd "$1"
for step in "prepare 100K" "$2 40M" "results/tiny/runs/fundus/edcp/plain-A.csv 12K" "tables 60K"; do
    set -- $step
    truncate --size 0 filler
    fallocate --length $(($(df --output=avail -B1 . | tail -1) - $(numfmt --from=iec $2))) filler
    if snakemake "$1" --cores 2; then echo "$1 fitted into $2"; exit 1; fi
    rm filler
    snakemake "$1" --cores 2 --dry-run | grep "^Job stats"
    snakemake "$1" --cores 2
done
snakemake --cores 2
cp -a . "$OLDPWD"
"""


def test_a_full_disk_fails_the_run_and_leaves_no_false_result(finished, reference, tmp_path):
    in_own_mounts = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*in_own_mounts, "true"]).returncode:
        pytest.skip("a small disk needs a mount namespace")
    for folder in ("data/tiny", "results", ".snakemake"):
        shutil.rmtree(finished / folder)
    output = finished.run(*in_own_mounts, "bash", "-c", FILLING, "filling", tmp_path / "disk", MODEL)
    assert output.count("No space left on device") >= 4
    assert finished.dice() == reference.dice()
    assert (finished / MODEL).read_bytes() == (reference / MODEL).read_bytes()
