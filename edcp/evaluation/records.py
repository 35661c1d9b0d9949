"""The record of a run: a CSV file with one row for each case."""

import csv
import io
from collections.abc import Iterable
from pathlib import Path

from edcp.cells import to_cell
from edcp.errors import InputError

VERSION = 1
COST_VERSION = 2
METRICS = ("dice", "hd95", "msd")
TEXT_COLUMNS = (
    "row", "method", "options", "stream", "recipe", "source", "order", "split", "checkpoint", "device", "precision",
    "domain", "patient", "case", "unit",
)  # fmt: skip
NUMBER_COLUMNS = (
    "seed", "parameters", "round", "position", "trained", "seconds", "forward_passes", "backward_passes", "shift",
    "new_domain", "penalties", "step_dropped",
)  # fmt: skip
# What the report reads of a mask's assessment. Older records lack them.
QUALITY_COLUMNS = ("quality", "review", "entropy")

Record = dict[str, str | float]


def columns(regions: Iterable[str], notes: Iterable[str] = ()) -> list[str]:
    """`notes` are the names of what the adapter says of each case."""
    scores = [f"{metric}_{region}" for region in regions for metric in METRICS]
    return list(dict.fromkeys(["version", *TEXT_COLUMNS, *NUMBER_COLUMNS, *scores, *notes]))


def csv_line(values: Iterable[object]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(to_cell(value) if isinstance(value, str) else value for value in values)
    return line.getvalue()


def require_version(found: object, path: Path) -> None:
    if str(found) != str(VERSION):
        raise InputError(f"{path} has record format {found}, and this edcp reads format {VERSION}")
