import os
import subprocess
import sys
from contextlib import ExitStack

import pytest

from edcp.pipeline.locks import hold_preset

ON_A_GPU = "import edcp.pipeline.locks as locks; locks.take_gpu(); input()"


@pytest.fixture
def start(tmp_path):
    """Starts a process that says one line and then waits, holding its locks."""
    with ExitStack() as stack:

        def start(script):
            environment = os.environ | {"CUDA_VISIBLE_DEVICES": "2,5,7"}
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            process = subprocess.Popen([sys.executable, "-u", "-c", script], cwd=tmp_path, env=environment, **pipes)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process, process.stdout.readline().split()[-1]

        yield start


def test_jobs_get_a_gpu_each_then_share_evenly_and_a_kill_frees_one(start):
    jobs = [start(ON_A_GPU) for _ in range(4)]
    assert [gpu for _, gpu in jobs] == ["2", "5", "7", "2"]
    jobs[2][0].kill()
    jobs[2][0].wait()
    assert start(ON_A_GPU)[1] == "7"


def test_one_preset_runs_once_at_a_time_and_a_kill_leaves_no_lock(start, tmp_path, monkeypatch):
    other, _ = start("from edcp.pipeline.locks import hold_preset; hold_preset('one'); print('held'); input()")
    monkeypatch.chdir(tmp_path)
    assert not hold_preset("one")
    assert hold_preset("another")
    other.kill()
    other.wait()
    assert hold_preset("one")
