"""Carries out one job's order."""

import inspect
import json
import resource
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from pydantic import validate_call

from edcp.pipeline.locks import sole_writer, take_gpu
from edcp.pipeline.stages import STAGES
from edcp.process import importing, tune_process


def carry_out(file: Path, workers: int) -> None:
    """Besides its arguments, a stage may ask for `code`, its own digest, and for `workers`."""
    order = json.loads(file.read_bytes())
    with sole_writer(order["arguments"]["out"]):
        run = load_stage(order["stage"])
        offered = {"code": order["code"], "workers": workers}
        wanted = {name: value for name, value in offered.items() if name in inspect.signature(run).parameters}
        validate_call(run)(**order["arguments"], **wanted)
    used = resource.getrusage(resource.RUSAGE_SELF)
    print(f"Done in {used.ru_utime + used.ru_stime:.0f} CPU seconds and {used.ru_maxrss // 1024} MB of memory")


def load_stage(stage: str) -> Callable[..., None]:
    if STAGES[stage].runs_network:
        take_gpu()
    tune_process()
    with importing():
        return import_module(f"edcp.pipeline.jobs.{stage}").run
