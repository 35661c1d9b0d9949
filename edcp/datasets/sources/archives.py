"""Unpacking ZIP and tar archives that nobody has vouched for, and the archives inside them."""

import io
import lzma
import shutil
import stat
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath
from typing import IO, Any

from edcp.errors import InputError
from edcp.files import is_clutter, writing

SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
MAX_BYTES = 200 * 10**9
MAX_FILES = 200_000
MAX_DEPTH = 4
MAX_BYTES_IN_MEMORY = 2**27
MAX_TAR_PADDING = 2**24
DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, RuntimeError)


@dataclass(frozen=True)
class Member:
    name: str
    size: int
    is_plain: bool
    open: Callable[[], Any]


@dataclass
class Allowance:
    """What all the archives of one source may hold, over all their levels."""

    limit: int
    size: int = 0
    count: int = 0

    def admitted(self, archive: PurePath, members: Iterable[Member]) -> Iterator[Member]:
        for member in members:
            path = PureWindowsPath(member.name)
            self.size, self.count = self.size + member.size, self.count + 1
            if path.anchor or ".." in path.parts:
                raise InputError(f"{archive}: {member.name!r} would be written outside the folder")
            if not member.is_plain:
                raise InputError(f"{archive}: {member.name!r} is a link or a device, not a file")
            if self.count > MAX_FILES:
                raise InputError(f"{archive}: holds more than {MAX_FILES:,} files")
            if self.size > self.limit:
                raise InputError(f"{archive}: unpacks to over {self.limit:,} bytes, the size limit or the free space")
            if not any(map(is_clutter, path.parts)):
                yield member


def is_archive(path: PurePath) -> bool:
    """PyTorch's checkpoints are often called `.pth.tar`."""
    name = path.name.lower()
    return name.endswith(SUFFIXES) and not name.endswith((".pth.tar", ".pt.tar"))


def member_names(archives: Iterable[Path]) -> Iterator[str]:
    """The names of the files at every level. Nothing is written."""

    def names(archive: PurePath, content: IO[bytes], depth: int) -> Iterator[str]:
        with _members(archive, content, allowance, depth) as members:
            for member in members:
                if not is_archive(path := PurePosixPath(member.name)):
                    yield path.name
                    continue
                with member.open() as inner:
                    # Each step back in a compressed stream reads it again from its start.
                    small = member.size <= MAX_BYTES_IN_MEMORY
                    yield from names(archive / path, io.BytesIO(inner.read()) if small else inner, depth + 1)

    allowance = Allowance(MAX_BYTES)
    for archive in archives:
        with archive.open("rb") as content:
            yield from names(archive, content, 1)


def unpack(archives: Mapping[Path, Path], root: Path, apart: bool = False) -> None:
    """Unpack each archive into its folder below `root`: plain files only, and nowhere else.

    An inner archive is unpacked where it lies or, if `apart`, in a folder of its name. A file whose place is taken
    goes to such a folder too. Neither library reads past the size that a member states.
    """

    def extract(archive: PurePath, content: IO[bytes], folder: Path, depth: int) -> None:
        with _members(archive, content, allowance, depth) as members:
            for member in members:
                place, target = folder, folder / member.name
                while target.exists():
                    place /= own_folder(archive) or "_"
                    target = place / member.name
                nested = is_archive(target)
                with writing(target), tempfile.TemporaryFile(dir=root) if nested else target.open("wb") as file:
                    file.writelines(_chunks(archive, member))
                    if nested:
                        extract(archive / member.name, file, target.parent / (own_folder(target) * apart), depth + 1)

    root.mkdir(parents=True, exist_ok=True)
    allowance = Allowance(min(MAX_BYTES, shutil.disk_usage(root).free))
    for archive, folder in archives.items():
        with archive.open("rb") as content:
            extract(archive, content, root / folder, 1)


def _chunks(archive: PurePath, member: Member) -> Iterator[bytes]:
    """Decompressors raise OSError too, which must not pass for a failed write."""
    with _unpacking(archive, (*DAMAGE, OSError)), member.open() as inner:
        yield from iter(partial(inner.read, 2**20), b"")


@contextmanager
def _unpacking(archive: PurePath, damage: tuple[type[Exception], ...] = DAMAGE) -> Iterator[None]:
    try:
        yield
    except damage as error:
        raise InputError(f"{archive}: cannot be unpacked; not a ZIP or tar archive, or cut short ({error})") from error


def own_folder(archive: PurePath) -> str:
    return archive.stem.removesuffix(".tar").strip(".")


@contextmanager
def _members(archive: PurePath, content: IO[bytes], allowance: Allowance, depth: int) -> Iterator[Iterable[Member]]:
    """A ZIP's index is read at once, so it is refused before any writing; a tar is read once, as it comes."""
    if depth > MAX_DEPTH:
        raise InputError(f"{archive}: archives lie more than {MAX_DEPTH} deep in each other")
    with _unpacking(archive):
        content.seek(0)
        # Asked first, since a tar that ends with a ZIP passes for one.
        if tarfile.is_tarfile(content):
            content.seek(0)
            with tarfile.open(fileobj=content) as tar:
                files = (info for info in tar if not info.isdir())
                members = (Member(info.name, info.size, info.isreg(), partial(tar.extractfile, info)) for info in files)
                yield allowance.admitted(archive, members)
                _require_end(archive, tar)
        else:
            with zipfile.ZipFile(content) as zipped:
                members = (_zip_member(zipped, info) for info in zipped.infolist() if not info.is_dir())
                yield list(allowance.admitted(archive, members))


def _require_end(archive: PurePath, tar: tarfile.TarFile) -> None:
    """tarfile takes a cut or damaged header for the end, and stops before the checksum of a compressed stream."""
    with _unpacking(archive, (*DAMAGE, OSError)):
        assert tar.fileobj is not None
        rest = tar.fileobj.read(MAX_TAR_PADDING)
        if not tar.getmembers() or not rest or rest.strip(b"\0"):
            raise tarfile.ReadError("it does not end as a tar archive does")


def _zip_member(zipped: zipfile.ZipFile, info: zipfile.ZipInfo) -> Member:
    is_plain = not stat.S_ISLNK(info.external_attr >> 16)
    return Member(info.filename.replace("\\", "/"), info.file_size, is_plain, partial(zipped.open, info))
