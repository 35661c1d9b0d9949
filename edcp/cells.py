"""Users' text in a CSV file, which a spreadsheet must not take for a formula."""

import csv
from collections.abc import Iterable
from pathlib import Path

# What makes a spreadsheet run a cell, and the apostrophe that stops it, so that `from_cell` can undo `to_cell`.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


def to_cell(text: str) -> str:
    return f"'{text}" if text.startswith(FORMULA_STARTS) else text


def from_cell(cell: str) -> str:
    return cell.removeprefix("'")


def write_table(path: Path, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_cell, header))
        writer.writerows(map(_cell, row) for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, str):
        return to_cell(value)
    return f"{value:.6g}" if isinstance(value, float) else value
