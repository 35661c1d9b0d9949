"""The output folder: names that never clash, and no file replaced that edcp did not write."""

import hashlib
import itertools
import os
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from edcp.errors import InputError
from edcp.files import file_digest, written_whole
from edcp.segmenting.inputs import Input, fingerprint
from edcp.segmenting.ledger import Entry, Ledger
from edcp.segmenting.outputs import SUFFIXES, Outputs, map_kind, suffixes

# Leaves room for a suffix and the hidden prefix within a file system's 255 bytes.
MAX_NAME_BYTES = 200


class Job(NamedTuple):
    item: Input
    entry: Entry


class OutputFolder:
    """`maps` are the regions whose probability this call writes."""

    def __init__(self, path: Path, overwrite: bool, maps: Iterable[str] = ()) -> None:
        self.path, self.overwrite, self.maps = path.resolve(), overwrite, list(maps)
        self.ledger = Ledger(self.path)
        self.outputs = Outputs()
        self.outputs.look_in(self.path)

    @cached_property
    def _taken(self) -> set[str]:
        """Read at the first claim, when it is this call's turn."""
        return {folded(entry.name) for entry in self.ledger}

    def file(self, entry: Entry, kind: str) -> Path:
        """A mask's format follows its scan's, so this is the mask that is there, if any."""
        files = [self.path / (entry.name + suffix) for suffix in suffixes(kind)]
        return next(filter(Path.exists, files), files[0])

    @contextmanager
    def writing(self, entry: Entry, kind: str, format_suffix: str = "") -> Iterator[Path]:
        """Yield the path to write a file of that kind to, and record it."""
        path = self.path / (entry.name + next(each for each in suffixes(kind) if each.endswith(format_suffix)))
        with written_whole(path) as partial:
            yield partial
        entry.digests[kind] = file_digest(path)

    def remove_all_but_mask(self, entry: Entry) -> None:
        for kind in _kinds(entry.maps) - {"mask"}:
            self.file(entry, kind).unlink(missing_ok=True)

    def has_recorded_mask(self, entry: Entry) -> bool:
        """Whether the mask is the very one that the entry's row describes."""
        mask = self.file(entry, "mask")
        return fingerprint([mask]) == entry.mask_fingerprint or file_digest(mask) == entry.digests["mask"]

    def is_edited(self, entry: Entry, kind: str) -> bool:
        """Whether the file that is there is neither the recorded one, nor one from a call that broke off."""
        file = self.file(entry, kind)
        if kind in entry.digests and file_digest(file) == entry.digests[kind]:
            return False
        unrecorded = entry.pending or kind not in entry.digests or not entry.mask_fingerprint
        return not (unrecorded and self.outputs.is_untouched(file))

    def is_done(self, entry: Entry, item: Input) -> bool:
        """A mask that the user edited stays done."""
        current = "mask" in entry.digests and entry.fingerprint == item.fingerprint()
        if not current or not self.file(entry, "mask").exists():
            return False
        if entry.pending:  # a call that broke off may have written the same bytes again, and lost their adaptation
            return fingerprint([self.file(entry, "mask")]) == entry.mask_fingerprint or self.is_edited(entry, "mask")
        return self.has_recorded_mask(entry) or self.is_edited(entry, "mask")

    def claim(self, item: Input, earlier: Entry | None, made_by: str) -> Entry:
        """A blank entry for an input that is to be segmented. Its earlier files stay until new ones replace them."""
        stamp, maps = item.fingerprint(), list(dict.fromkeys([*(earlier.maps if earlier else ()), *self.maps]))
        if earlier and not self.overwrite:
            for kind in sorted(_kinds(maps)):
                if (file := self.file(earlier, kind)).exists() and self.is_edited(earlier, kind):
                    raise InputError(f"its {kind} {file} is your own work; pass --overwrite to replace it")
        name = earlier.name if earlier else self._free_name(item)
        return Entry(item.key, name, stamp, made_by, files=list(map(str, item.files)), maps=maps)

    def _free_name(self, item: Input) -> str:
        parent, slash, stem = item.name.rpartition("/")
        if len(os.fsencode(stem)) > MAX_NAME_BYTES:
            stem = os.fsencode(stem)[:MAX_NAME_BYTES].decode(errors="ignore")
        plain = parent + slash + stem
        # A mark from the path, unlike a counter, is found in one try however many inputs share the name.
        marks = (hashlib.sha256(os.fsencode(f"{item.key}{tries}")).hexdigest()[:8] for tries in itertools.count())
        name = next(filter(self._is_free, itertools.chain([plain], (f"{plain}-{mark}" for mark in marks))))
        self._taken.add(folded(name))
        return name

    def _is_free(self, name: str) -> bool:
        files = (self.path / (name + suffix) for kind in _kinds(self.maps) for suffix in suffixes(kind))
        return folded(name) not in self._taken and not any(map(os.path.lexists, files))


def _kinds(maps: list[str]) -> set[str]:
    return {*SUFFIXES, *map(map_kind, maps)}


def folded(name: str) -> str:
    """Names that some file system would take for the same."""
    return unicodedata.normalize("NFC", name).casefold()
