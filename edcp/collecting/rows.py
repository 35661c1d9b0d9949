"""The rows of a new manifest, and their file."""

import csv
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from edcp.datasets.manifests.images import FURTHER_CHANNEL
from edcp.datasets.manifests.manifest import as_cell
from edcp.errors import InputError
from edcp.files import written_whole


@dataclass(frozen=True)
class Row:
    """`images` are the files of its channels, and `masks` go by their columns. `person` is never written."""

    images: tuple[Path, ...]
    masks: dict[str, Path]
    domain: str = ""
    patient: str = ""
    person: str = ""


def with_patients(rows: list[Row], pattern: str | None, out: Path) -> list[Row]:
    """By a pattern in the scans' paths. Else rows of one person in DICOM get one number, unless all are one."""
    if pattern:
        return [replace(row, patient=_matched(pattern, _cell(row.images[0], out))) for row in rows]
    people = [row.person or tuple(row.masks.values()) for row in rows]
    stated = [row.person for row in rows if row.person]
    if not 1 < len(set(stated)) < len(stated):
        return rows
    # A number would meet another manifest's in the pipeline, so a patient is called by their first scan.
    firsts: dict[object, str] = {}
    return [
        replace(row, patient=firsts.setdefault(person, _cell(row.images[0], out)))
        for row, person in zip(rows, people, strict=True)
    ]


def write_rows(rows: list[Row], channel_names: Sequence[str], out: Path) -> None:
    count = max(len(row.images) for row in rows)
    is_named = count > 1 and all(len(row.images) == len(channel_names) for row in rows)
    images = list(channel_names) if is_named else ["image", *(f"{FURTHER_CHANNEL}{at}" for at in range(1, count))]
    masks = list(dict.fromkeys(column for row in rows for column in row.masks))
    stated = [column for column in ("domain", "patient") if any(getattr(row, column) for row in rows)]
    # The byte order mark makes Excel read accents rightly.
    with written_whole(out) as partial, partial.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, [*images, *masks, *stated], lineterminator="\n")
        writer.writeheader()
        for row in rows:
            files = dict(zip(images, row.images, strict=False)) | row.masks
            cells = {column: _cell(path, out) for column, path in files.items()}
            writer.writerow(cells | {column: as_cell(getattr(row, column)) for column in stated})


def _cell(file: Path, out: Path) -> str:
    """Files that may move with the manifest are relative to it. No path starts as a spreadsheet's formula does."""
    file, folder = file.parent.resolve() / file.name, out.parent.resolve()
    is_near = file.is_relative_to(folder) or (file.is_relative_to(Path.cwd()) and folder.is_relative_to(Path.cwd()))
    text = Path(os.path.relpath(file, folder) if is_near else file).as_posix()
    if re.search(r"[\ud800-\udfff\r\n\\]|\s$", text):
        raise InputError(f"{text!a}: a manifest cannot hold this name; rename the file")
    return text if re.match(r"[\w./]", text) else f"./{text}"


def _matched(pattern: str, path: str) -> str:
    try:
        found = re.search(pattern, path)
    except re.error as error:
        raise InputError(f"--patient {pattern}: not a regular expression ({error})") from error
    if not found or not (patient := found[min(found.re.groups, 1)]):
        raise InputError(f"--patient {pattern} finds nothing in {path}")
    return patient
