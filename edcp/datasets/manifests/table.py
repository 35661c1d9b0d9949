"""CSV files as spreadsheets save them."""

import csv
import io
import itertools
import os
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from edcp.datasets.manifests.mask_columns import Mask, region_columns
from edcp.errors import InputError

MAX_BYTES = 64 * 2**20
MAX_LINES_ABOVE_HEADER = 20
END = "end"


def read_table(path: Path, required: Sequence[str]) -> list[tuple[int, dict[str, str]]]:
    """Each row that is not blank, with its line number; cells are keyed by their header in lower case.

    Cells past the header's last column are joined under the key "". Columns for the regions can stand for `mask`.
    """
    lines = io.StringIO(_text(path), newline="").readlines()
    try:
        start, delimiter, header = _find_header(path, lines, required)
        # An open quote would swallow every later row, and this last one with them.
        reader = csv.reader([*lines[start:], "\n", END], delimiter=delimiter, skipinitialspace=True)
        rows = [(start + reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise InputError(f"{path}: not a CSV file ({error})") from error
    if rows.pop()[1] != [END]:
        raise InputError(f"{path}, line {rows[-1][0] + 1 if rows else start + 1}: a quote is opened and never closed")
    return [
        (
            line,
            dict(itertools.zip_longest(header, cells[: len(header)], fillvalue=""))
            | {"": "".join(cells[len(header) :])},
        )
        for line, cells in rows
        if any(cells) and [cell.lower() for cell in cells] != header
    ]


def cell_path(cell: str, folder: Path) -> Path:
    """An accent in a file's name may be stored as part of its letter or, as macOS does, apart from it."""
    text = cell.replace("\\", "/")
    if text.isascii():
        return folder / text
    spellings = (text, *(unicodedata.normalize(form, text) for form in ("NFC", "NFD")))
    paths = [folder / os.fsdecode(name.encode()) for name in spellings]
    return next((path for path in paths if os.access(path, os.F_OK)), paths[0])


def mask_of(row: dict[str, str], folder: Path) -> Mask:
    """Nothing, if its cells are empty."""
    if row.get("mask"):
        return cell_path(row["mask"], folder)
    columns = region_columns(list(row)).items()
    return tuple((region, cell_path(row[column], folder)) for column, region in columns if row[column])


def _text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: larger than {MAX_BYTES >> 20} MB, the limit for a list of cases")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as 'CSV UTF-8'") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def _find_header(path: Path, lines: list[str], required: Sequence[str]) -> tuple[int, str, list[str]]:
    missing = list(required)
    for number, line in enumerate(lines[: MAX_LINES_ABOVE_HEADER + 1], 1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            header = [cell.strip().lower() for cell in cells]
            present = [*header, "mask"] if region_columns(header) else header
            missing = min(missing, [name for name in required if name not in present], key=len)
            if missing:
                continue
            regions = region_columns(header)
            names = [f"mask_{regions[name]}" if name in regions else name for name in header]
            if twice := [name for name in names if name and names.count(name) > 1]:
                raise InputError(f"{path}, line {number}: two columns are called {twice[0]!r}")
            return number, delimiter, header
    raise InputError(f"{path}: no column {', '.join(missing)}; the header must name {', '.join(required)}")
