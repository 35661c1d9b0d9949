"""Which series a damaged file may belong to. Without it, that series could pass for a shorter one."""

import re
from bisect import bisect
from collections.abc import Mapping
from itertools import groupby
from pathlib import Path

from edcp.imaging.formats.dicom.files import SUFFIXES, extension


class Neighbours:
    """The sound files of one folder, each with the UID of its series."""

    def __init__(self, uids: Mapping[Path, str]) -> None:
        self.files: dict[tuple[str, bool], list[tuple[list[str], str]]] = {}
        for path in sorted(uids, key=_counting_order):
            self.files.setdefault(_style(path), []).append((_counting_order(path), uids[path]))
        self.runs = {style: [uid for uid, _ in groupby(uid for _, uid in files)] for style, files in self.files.items()}

    def is_named_like_a_slice(self, path: Path) -> bool:
        return _style(path) in self.files or _style(path) == ("", True) or extension(path) in SUFFIXES

    def series_around(self, path: Path) -> set[str]:
        """The series just before and after it if the names keep each series together, and otherwise all."""
        files, runs = self.files.get(_style(path), []), self.runs.get(_style(path), [])
        if len(runs) > len(set(runs)):
            return set(runs)
        place = bisect(files, (_counting_order(path), ""))
        return {uid for _, uid in files[max(place - 1, 0) : place + 1]}


def _style(path: Path) -> tuple[str, bool]:
    return extension(path), any(map(str.isdigit, path.name))


def _counting_order(path: Path) -> list[str]:
    return [part.zfill(64) if part.isdigit() else part for part in re.split(r"(\d+)", path.name)]
