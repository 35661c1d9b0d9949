"""Run streams of one row."""

from pathlib import Path

from edcp.evaluation.runs import run_streams
from edcp.evaluation.settings import Inputs, Row, Stream


def run(
    out: Path, name: str, row: Row, streams: list[Stream], inputs: Inputs, code: str, sweep: Path | None = None
) -> None:
    run_streams(name, row, streams, inputs, out, code, sweep)
