"""Telling edcp's own masks and overlays from the user's files, even after a crash."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from edcp.files import file_digest, written_whole

LOG = ".edcp.written"


class Written:
    """A log of every file that was put in a folder. A file enters it before it gets its name."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._digests: dict[Path, set[str]] = {}
        if (folder / LOG).is_file():
            for line in (folder / LOG).read_bytes().split(b"\n"):
                with suppress(ValueError):  # a line that a full disk cut short; its file never arrived
                    name, digest = json.loads(line)
                    self._digests.setdefault(folder / name, set()).add(digest)

    def has_name(self, path: Path) -> bool:
        return path in self._digests

    def is_unedited(self, path: Path) -> bool:
        return path in self._digests and file_digest(path) in self._digests[path]

    @contextmanager
    def writing(self, path: Path) -> Iterator[Path]:
        with written_whole(path) as partial:
            yield partial
            digest = file_digest(partial)
            with (self.folder / LOG).open("a", encoding="ascii") as log:
                log.write("\n" + json.dumps([path.relative_to(self.folder).as_posix(), digest]))
            self._digests.setdefault(path, set()).add(digest)
