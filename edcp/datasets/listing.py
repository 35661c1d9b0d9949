"""The files of a release, wherever in its folder they lie."""

import re
from collections import defaultdict
from pathlib import Path

from edcp.errors import InputError
from edcp.files import file_digest


class Listing:
    """Files by name, in any case. Copies of one file count once; different files of one name are refused."""

    def __init__(self, files: list[Path], root: Path = Path()) -> None:
        self.files, self.root = files, root
        self._by_name = defaultdict(list)
        for file in files:
            self._by_name[file.name.lower()].append(file)

    def matching(self, pattern: str) -> list[Path]:
        return [self._only(name) for name in sorted(self._by_name) if re.fullmatch(pattern, name, re.IGNORECASE)]

    def named(self, name: str, beside: Path) -> Path:
        """The file of that name; for a missing one a path beside `beside`, which the check then reports."""
        return self._only(name.lower()) if name.lower() in self._by_name else beside.with_name(name)

    def _only(self, name: str) -> Path:
        first, *others = self._by_name[name]
        for other in others:
            if file_digest(other) != file_digest(first):
                raise InputError(f"{first} and {other} differ, but have one name; keep one release in a folder")
        return first
