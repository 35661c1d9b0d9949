"""The output folder: names that never clash, and no file replaced that edcp did not write."""

import csv
import hashlib
import itertools
import os
import unicodedata
from functools import cache
from pathlib import Path

from edcp.cells import to_cell
from edcp.errors import InputError
from edcp.files import file_digest, written_whole
from edcp.segmenting.inputs import Input
from edcp.segmenting.ledger import Entry, Ledger
from edcp.segmenting.written import Written

SUFFIXES = {"picture": "_mask.png", "volume": "_mask.nii.gz", "overlay": "_overlay.png"}
# Leaves room for a suffix and the hidden prefix within a file system's 255 bytes.
MAX_NAME_BYTES = 200


class OutputFolder:
    def __init__(self, path: Path, of_volumes: bool, overwrite: bool) -> None:
        self.path, self.overwrite = path.resolve(), overwrite
        self.summary = self.path / "summary.csv"
        self.ledger = Ledger(self.path / ".edcp.sqlite")
        self._written_in = cache(Written)
        self.written = self._written_in(self.path)
        self._suffixes = {"mask": SUFFIXES["volume" if of_volumes else "picture"], "overlay": SUFFIXES["overlay"]}
        self._taken = {_folded(entry.name) for entry in self.ledger}

    def file(self, entry: Entry, kind: str) -> Path:
        return self.path / (entry.name + self._suffixes[kind])

    def is_output(self, path: Path) -> bool:
        """Whether edcp wrote a file of this name, here or in any other folder. Outputs are never inputs."""
        if not path.name.endswith(tuple(SUFFIXES.values())):
            return False
        real = path.resolve()
        return any(self._written_in(folder).has_name(real) for folder in real.parents)

    def is_done(self, entry: Entry, item: Input) -> bool:
        current = "mask" in entry.digests and entry.fingerprint == item.fingerprint()
        if not current or self.overwrite or not (mask := self.file(entry, "mask")).exists():
            return False
        # A mask of ours that is not the entry's is from a call that broke off. One that the user edited stays done.
        return file_digest(mask) == entry.digests["mask"] or not self.written.is_unedited(mask)

    def claim(self, item: Input, earlier: Entry | None, made_by: str) -> Entry:
        """A blank entry for an input that is to be segmented. Its earlier files stay until new ones replace them."""
        fingerprint = item.fingerprint()
        if earlier is None:
            return Entry(item.key, self._free_name(item), fingerprint, made_by)
        for kind in self._suffixes:
            if (file := self.file(earlier, kind)).exists() and not (self.overwrite or self.written.is_unedited(file)):
                raise InputError(f"{item.path}: its {kind} {file} is your own work; pass --overwrite to replace it")
        return Entry(item.key, earlier.name, fingerprint, made_by)

    def require_own_summary(self) -> None:
        if self.summary.exists() and not self.overwrite and not self.ledger.wrote_summary(file_digest(self.summary)):
            raise InputError(f"{self.summary} is not as edcp wrote it; move it, or pass --overwrite to replace it")

    def write_summary(self) -> None:
        columns = list(dict.fromkeys(column for entry in self.ledger for column in entry.row))
        if not columns and not self.summary.exists():
            return
        with written_whole(self.summary) as partial:
            with partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
                writer = csv.writer(file)
                writer.writerow(map(_cell, columns))
                writer.writerows([_cell(e.row.get(column)) for column in columns] for e in self.ledger if e.row)
            self.ledger.note_summary(file_digest(partial))

    def _free_name(self, item: Input) -> str:
        parent, slash, stem = item.name.rpartition("/")
        if len(os.fsencode(stem)) > MAX_NAME_BYTES:
            stem = os.fsencode(stem)[:MAX_NAME_BYTES].decode(errors="ignore")
        plain = parent + slash + stem
        # A mark from the path, unlike a counter, is found in one try however many inputs share the name.
        marks = (hashlib.sha256(os.fsencode(f"{item.key}{tries}")).hexdigest()[:8] for tries in itertools.count())
        name = next(filter(self._is_free, itertools.chain([plain], (f"{plain}-{mark}" for mark in marks))))
        self._taken.add(_folded(name))
        return name

    def _is_free(self, name: str) -> bool:
        there = any(os.path.lexists(self.path / (name + suffix)) for suffix in SUFFIXES.values())
        return not there and _folded(name) not in self._taken


def _folded(name: str) -> str:
    """Names that some file system would take for the same."""
    return unicodedata.normalize("NFC", name).casefold()


def _cell(value: object) -> object:
    if isinstance(value, str):
        return to_cell(value)
    return f"{value:.6g}" if isinstance(value, float) else value
