"""Carries out one job's order."""

import inspect
import json
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path

from pydantic import validate_call

from edcp.pipeline.locks import own_gpu, sole_writer

NETWORK_STAGES = ("train", "sweep", "stream", "measure", "scans")


def carry_out(file: Path, workers: int) -> None:
    """Besides its arguments, a stage may ask for `code`, its own digest, and for `workers`."""
    order = json.loads(file.read_bytes())
    runs_network = order["stage"] in NETWORK_STAGES
    with sole_writer(order["arguments"]["out"]), own_gpu() if runs_network else nullcontext():
        if runs_network:
            from edcp.hardware import tune_process

            tune_process()
        run = import_module(f"edcp.pipeline.jobs.{order['stage']}").run
        offered = {"code": order["code"], "workers": workers}
        wanted = {name: value for name, value in offered.items() if name in inspect.signature(run).parameters}
        validate_call(run)(**order["arguments"], **wanted)
