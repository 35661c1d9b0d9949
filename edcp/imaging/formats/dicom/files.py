"""Which files are DICOM, and what they are sorted into. Nothing here needs pydicom, which is slow to import."""

import re
from dataclasses import dataclass, field
from pathlib import Path

SUFFIXES = (".dcm", ".dicom", ".ima")
# An old file has no preamble, and begins with an early element of group 2 or 8, in either byte order.
BARE_START = re.compile(rb"(?s)([\x02\x08]\0[\0-\x18]\0|\0\x08\0[\0-\x18])([A-Z]{2}|.\0\0\0|.{0,3}\Z)")


@dataclass(frozen=True, slots=True)
class Series:
    """The files of one scan. With no `uid`, it is one file that stands alone, as a radiograph does.

    `part` tells apart the scans of one UID or file, such as "echo-2". It suits a file name, and is mostly empty.
    `frames` holds, for each file, the frames that belong to the scan. Reading a series with a `fault` raises it.
    One that `is_fragment` seems to be only part of a volume, whose other slices are in other scans of its folder.
    `patient` is the patient's ID, if the files state one.
    """

    files: tuple[Path, ...]
    uid: str = ""
    part: str = ""
    frames: tuple[tuple[int, ...], ...] = ()
    fault: str = ""
    is_fragment: bool = False
    patient: str = field(default="", repr=False)

    @property
    def path(self) -> Path:
        """The folder of a series, or the file that stands alone."""
        return self.files[0].parent if self.uid else self.files[0]

    @property
    def key(self) -> str:
        """Unique within `path`, and the same in every run: for an ordinary series, its UID."""
        return "_".join(filter(None, [self.uid, self.part]))


@dataclass(frozen=True, slots=True)
class SetAside:
    """A file that is in no scan. `is_fault` tells a damaged file from one that is merely no scan, like a report."""

    path: Path
    reason: str
    is_fault: bool = False


def is_dicom(path: Path) -> bool:
    """DICOM files often have no extension, so their first bytes count too.

    So does a blank file, which may be a slice that was never copied: the grouping judges it by its neighbours.
    """
    if path.suffix.lower() in SUFFIXES:
        return True
    if not path.is_file():
        return False
    start = first_bytes(path)
    return start[128:] == b"DICM" or bool(BARE_START.match(start)) or (is_blank(start) and _may_be_cut(path))


def first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(132)


def is_blank(start: bytes) -> bool:
    """Whether a file ends, or turns to zeros, before the mark that follows its preamble is complete."""
    return not start.rstrip(b"DIC").strip(b"\0")


def extension(path: Path) -> str:
    """The last number of a UID is no extension."""
    return path.suffix.lower() if path.suffix[1:].isalpha() else ""


def _may_be_cut(path: Path) -> bool:
    """Raw voxels and disk images also begin with zeros, but they have an extension."""
    return not extension(path) or path.stat().st_size < 132
