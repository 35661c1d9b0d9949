"""Telling edcp's own masks and overlays, in any output folder or copied out of one, from the user's files."""

import json
import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from edcp.files import file_digest
from edcp.imaging.marks import is_marked
from edcp.segmenting.ledger import LEDGER, old_log

SUFFIXES = {"mask": ("_mask.png", "_mask.nii.gz"), "overlay": ("_overlay.png",), "seg": ("_mask.dcm",)}


def map_kind(region: str) -> str:
    return f"probability_{region}"


def suffixes(kind: str) -> tuple[str, ...]:
    """A probability map is in the format of its mask."""
    return SUFFIXES.get(kind) or (f"_{kind}.png", f"_{kind}.nii.gz")


class Outputs:
    """Files are known by their mark. Those from before marks are known by the record of a folder that was seen."""

    def __init__(self) -> None:
        self._seen: set[Path] = set()
        self._names: set[Path] = set()
        self._unmarked: set[str] = set()

    def look_in(self, folder: Path) -> None:
        """Read the records of `folder` and those above it, without changing them."""
        if folder in self._seen:
            return
        self._seen.add(folder)
        self.look_in(folder.parent)
        lines = []
        # The folder may be another user's, or its record of an older version, which lacks the second table.
        with suppress(OSError, sqlite3.Error):
            lines = old_log(folder)
            if (folder / LEDGER).is_file():
                with closing(sqlite3.connect(f"{(folder / LEDGER).as_uri()}?mode=ro", uri=True, timeout=60)) as ledger:
                    for (entry,) in ledger.execute("SELECT entry FROM entries"):
                        self._note_names(folder, json.loads(entry))
                    lines += [line for (line,) in ledger.execute("SELECT file FROM unmarked")]
        for name, digest in map(json.loads, lines):
            self._names.add(folder / name)
            self._unmarked.add(digest)

    def is_untouched(self, path: Path) -> bool:
        """Whether edcp wrote this content. What a person has corrected is theirs."""
        if not os.path.isfile(path) or not os.access(path, os.R_OK):  # noqa: PTH113
            return False
        self.look_in(path.resolve().parent)
        return is_marked(path) or (bool(self._unmarked) and _may_be_ours(path) and file_digest(path) in self._unmarked)

    def includes(self, path: Path) -> bool:
        """Whether this is a mask or overlay of edcp's, corrected or not, and so is no scan."""
        return _may_be_ours(path) and (self.is_untouched(path) or path.resolve() in self._names)

    def _note_names(self, folder: Path, entry: dict) -> None:
        if "mask" in entry["digests"]:
            self._names.add(folder / entry["row"]["mask"])
        others = entry["digests"].keys() - {"mask"}
        self._names.update(folder / (entry["name"] + suffix) for kind in others for suffix in suffixes(kind))


def _may_be_ours(path: Path) -> bool:
    return path.name.lower().endswith((".png", ".nii", ".nii.gz"))
