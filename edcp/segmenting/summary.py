"""The folder's two tables: summary.csv has a row for each mask, and left_out.csv one for every other file."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from edcp.cells import write_table
from edcp.datasets.manifests.mask_columns import files_of
from edcp.errors import InputError, WriteError
from edcp.files import file_digest, written_whole
from edcp.segmenting.folder import OutputFolder
from edcp.segmenting.inputs import absolute, fingerprint
from edcp.segmenting.ledger import Entry
from edcp.segmenting.left_out import LeftOut
from edcp.segmenting.means import mean_lines, review_lines
from edcp.segmenting.references import reference_of

SUMMARY, LEFT_OUT = "summary.csv", "left_out.csv"


def require_own_tables(folder: OutputFolder) -> None:
    for path in (folder.path / SUMMARY, folder.path / LEFT_OUT):
        if path.exists() and not folder.overwrite and not folder.ledger.wrote_table(file_digest(path)):
            raise InputError(f"{path} is not as edcp wrote it; move it, or pass --overwrite to replace it")


@contextmanager
def tables_written(folder: OutputFolder, left_out: LeftOut, covered: Sequence[Path]) -> Iterator[None]:
    """Write both tables after the block. If it broke off, they still say what is there, disk space allowing."""
    try:
        yield
    except BaseException:
        with suppress(WriteError):
            _write_summary(folder)
            _write_left_out(folder, left_out, [])
        raise
    stale = _write_summary(folder)
    _write_left_out(folder, left_out, covered)
    lines = left_out.overview()
    if left_out.omissions:
        lines.append(f"All that was left out is listed in {folder.path / LEFT_OUT}")
    if stale:
        lines.append(f"Rows of {folder.path / SUMMARY} that no longer hold: {len(stale)}; its column 'stale' says why")
    ours = [entry.row for entry in folder.ledger if entry.row.get("input") in left_out.taken and entry.key not in stale]
    for line in [*lines, *review_lines(ours)]:
        print(line, file=sys.stderr)
    for line in mean_lines(ours):
        print(line)


def why_stale(folder: OutputFolder) -> dict[str, str]:
    """For each row that no longer holds, by its entry's key."""
    reasons = ((entry.key, "; ".join(_changes(entry, folder))) for entry in folder.ledger if entry.row)
    return {key: reason for key, reason in reasons if reason}


def _write_summary(folder: OutputFolder) -> dict[str, str]:
    """Returns why rows are stale."""
    columns, stale = dict.fromkeys(column for entry in folder.ledger for column in entry.row), why_stale(folder)
    if columns or (folder.path / SUMMARY).exists():
        rows = ([*map(entry.row.get, columns), stale.get(entry.key)] for entry in folder.ledger if entry.row)
        _write(folder, SUMMARY, [*columns, "stale"], rows)
    return stale


def _write_left_out(folder: OutputFolder, left_out: LeftOut, covered: Sequence[Path]) -> None:
    """What earlier calls left out stays listed while it is there, unless this one has `covered` it anew."""
    roots = set(map(absolute, covered))
    omissions = [
        earlier
        for earlier in folder.ledger.omissions()
        if earlier.path in left_out.of_other_parts or _still_holds(earlier.path, roots, left_out)
    ]
    omissions = sorted({*omissions, *left_out.omissions}, key=lambda omission: (not omission.is_problem, omission))
    folder.ledger.set_omissions(omissions)
    if omissions:
        rows = ([path, "problem" if is_problem else "note", reason] for path, reason, is_problem in omissions)
        _write(folder, LEFT_OUT, ["input", "kind", "reason"], rows)
    else:
        (folder.path / LEFT_OUT).unlink(missing_ok=True)


def _still_holds(path: str, roots: set[Path], left_out: LeftOut) -> bool:
    is_covered = bool(roots) and (path in left_out.taken or not roots.isdisjoint([Path(path), *Path(path).parents]))
    return not is_covered and os.path.lexists(path)


def _changes(entry: Entry, folder: OutputFolder) -> Iterator[str]:
    if not os.path.exists(entry.row["input"]):  # noqa: PTH110
        yield "the input is gone"
    elif (files := _input_files(entry)) and _fingerprint(files) != entry.fingerprint:
        yield "the input has changed"
    if not folder.file(entry, "mask").is_file():
        yield "the mask is gone"
    elif not folder.has_recorded_mask(entry):
        yield "the mask has changed"
    reference = list(map(str, files_of(reference_of(entry.scored_against)))) if entry.scored_against else []
    if reference and _fingerprint(reference)[1:] != entry.scored_against[1:2]:
        yield "the reference has changed or is gone"
    elif entry.scored_against and not entry.files and folder.outputs.is_untouched(Path(entry.scored_against[0])):
        yield "edcp wrote the reference"  # which version 1 allowed


def _input_files(entry: Entry) -> list[str]:
    """An entry of version 1 does not list the files of a series."""
    return entry.files or ([] if entry.row.get("series") else [entry.row["input"]])


def _fingerprint(files: list[str]) -> list[int]:
    with suppress(OSError):
        return fingerprint(files)
    return []


def _write(folder: OutputFolder, name: str, header: list[str], rows: Iterable[list]) -> None:
    with written_whole(folder.path / name) as partial:
        write_table(partial, header, rows)
        folder.ledger.note_table(file_digest(partial))
