"""Unpacking ZIP and tar archives that nobody has vouched for."""

import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO

from edcp.errors import InputError
from edcp.files import is_clutter

SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
MAX_BYTES = 200 * 10**9
MAX_FILES = 200_000


@dataclass(frozen=True)
class Member:
    name: str
    size: int
    is_plain: bool
    open: Callable[[], IO[bytes] | None]


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES)


def member_names(archive: Path) -> Iterator[str]:
    with _members(archive) as members:
        yield from (PurePosixPath(member.name).name for member in members)


def unpack(archive: Path, folder: Path) -> None:
    """Unpack plain files only, and only below `folder`. Neither library reads past the size that a member states."""
    folder.mkdir(parents=True, exist_ok=True)
    limit = min(MAX_BYTES, shutil.disk_usage(folder).free)
    with _members(archive) as members:
        # A ZIP's index is read at once, so it is refused before any writing; a tar is read once, as it comes.
        accepted = _accepted(archive, members, limit)
        for member in list(accepted) if zipfile.is_zipfile(archive) else accepted:
            target = folder / member.name
            target.parent.mkdir(parents=True, exist_ok=True)
            if content := member.open():
                with content, target.open("wb") as file:
                    shutil.copyfileobj(content, file, 2**20)


def _accepted(archive: Path, members: Iterator[Member], limit: int) -> Iterator[Member]:
    size = 0
    for count, member in enumerate(members, 1):
        path = PureWindowsPath(member.name)
        size += member.size
        if path.anchor or ".." in path.parts:
            raise InputError(f"{archive}: {member.name!r} would be written outside the folder")
        if not member.is_plain:
            raise InputError(f"{archive}: {member.name!r} is a link or a device, not a file")
        if count > MAX_FILES:
            raise InputError(f"{archive}: holds more than {MAX_FILES:,} files")
        if size > limit:
            raise InputError(f"{archive}: unpacks to more than {limit:,} bytes, the size limit or the free disk space")
        if not any(map(is_clutter, path.parts)):
            yield member


@contextmanager
def _members(archive: Path) -> Iterator[Iterator[Member]]:
    try:
        if zipfile.is_zipfile(archive):
            with zipfile.ZipFile(archive) as zipped:
                yield (_zip_member(zipped, info) for info in zipped.infolist() if not info.is_dir())
        elif tarfile.is_tarfile(archive):
            with tarfile.open(archive) as tar:
                yield (
                    Member(info.name, info.size, info.isreg(), partial(tar.extractfile, info))
                    for info in tar
                    if not info.isdir()
                )
        else:
            raise InputError(f"{archive}: not a ZIP or tar archive, or one that is cut short")
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{archive}: cannot be unpacked ({error})") from error


def _zip_member(zipped: zipfile.ZipFile, info: zipfile.ZipInfo) -> Member:
    is_plain = not stat.S_ISLNK(info.external_attr >> 16)
    return Member(info.filename.replace("\\", "/"), info.file_size, is_plain, partial(zipped.open, info))
