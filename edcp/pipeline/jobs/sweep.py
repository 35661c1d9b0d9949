"""Try each point of one row's grid on the tuning cases."""

from pathlib import Path

from edcp.evaluation.runs import run_sweep
from edcp.evaluation.settings import Inputs, Row, Stream


def run(out: Path, name: str, row: Row, streams: list[Stream], inputs: Inputs, code: str) -> None:
    run_sweep(name, row, streams, inputs, out, code)
