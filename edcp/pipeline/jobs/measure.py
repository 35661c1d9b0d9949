"""Measure the time, passes and memory of one row."""

from pathlib import Path

from edcp.evaluation.cost import measure
from edcp.evaluation.settings import Inputs, Row, Stream


def run(out: Path, name: str, row: Row, streams: tuple[Stream], inputs: Inputs, sweep: Path | None = None) -> None:
    measure(name, row, *streams, inputs, out, sweep)
