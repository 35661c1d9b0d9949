import csv
import random
import subprocess
import sys
from pathlib import Path

import pytest

# Forks a job for each line of its input, so that no kill is wasted on importing torch.
LAUNCHER = """
import functools, os, pathlib, runpy, sys, time
import torch
from edcp.evaluation import feed, runs
from edcp.evaluation.settings import Inputs, Row, Stream
from edcp.inference import resuming

torch.set_num_threads(1)
tiny_network = runpy.run_path(sys.argv[1])["tiny_network"]
feed.load_model = functools.partial(feed.load_model, constructor=lambda: tiny_network(2))
resuming.SHORTEST_INTERVAL = resuming.LONGEST_INTERVAL = 0.01
row = Row(method="edcp", options={"rate": 0.3, "gate": False})
streams = [Stream(source=source, domains=("C",), rounds=100) for source in "AB"]
job = functools.partial(runs.run_streams, "row", row, streams, Inputs.model_validate_json(sys.argv[2]))
started = time.monotonic()
job(pathlib.Path(sys.argv[3], "unbroken.csv"))
seconds = time.monotonic() - started
for share in sys.argv[4:]:
    if not (child := os.fork()):
        job(pathlib.Path(sys.argv[3], "killed.csv"))
        os._exit(0)
    time.sleep(float(share) * seconds)
    os.kill(child, 9)
    os.waitpid(child, 0)
job(pathlib.Path(sys.argv[3], "killed.csv"))
"""


@pytest.mark.slow
def test_twenty_kills_at_random_moments_change_nothing(make_inputs, tmp_path):
    generator = random.Random(0)
    shares = [str(generator.uniform(0, 0.06)) for _ in range(20)]
    arguments = [Path(__file__).with_name("conftest.py"), make_inputs()[1].model_dump_json(), tmp_path, *shares]
    subprocess.run([sys.executable, "-c", LAUNCHER, *arguments], check=True, timeout=600)
    unbroken, killed = (
        [record | {"seconds": None} for record in csv.DictReader((tmp_path / name).read_text().splitlines())]
        for name in ("unbroken.csv", "killed.csv")
    )
    assert len(unbroken) == 600
    assert killed == unbroken
