"""Which files are DICOM, and what they are sorted into. Nothing here needs pydicom, which is slow to import."""

from dataclasses import dataclass
from pathlib import Path

SUFFIXES = (".dcm", ".dicom", ".ima")


@dataclass(frozen=True, slots=True)
class Series:
    """The files of one scan. With no `uid`, it is one file that stands alone, as a radiograph does.

    `part` tells apart the scans of one UID or file, such as "echo-2". It suits a file name, and is mostly empty.
    `frames` holds, for each file, the frames that belong to the scan. Reading a series with a `fault` raises it.
    """

    files: tuple[Path, ...]
    uid: str = ""
    part: str = ""
    frames: tuple[tuple[int, ...], ...] = ()
    fault: str = ""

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
    """DICOM files often have no extension, so their mark counts too."""
    if path.suffix.lower() in SUFFIXES:
        return True
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"
