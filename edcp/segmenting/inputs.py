"""From the paths on a command line to an ordered list of scans."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from edcp.errors import blamed_on
from edcp.files import files_under
from edcp.imaging.formats.dicom.files import SUFFIXES, Series, is_dicom
from edcp.imaging.read import image_suffix


@dataclass(frozen=True, slots=True)
class Input:
    """One scan: a file, or the folder of a DICOM series. `name` is its path below the given folder, with no suffix.

    `companions` are further files that it is made of, such as a header's data or other channels.
    """

    path: Path
    name: str
    series: Series | None = None
    companions: tuple[Path, ...] = ()

    @property
    def files(self) -> tuple[Path, ...]:
        return (*(self.series.files if self.series else [self.path]), *self.companions)

    @property
    def key(self) -> str:
        """The same however the path was spelled. Links to one file stay separate inputs."""
        return os.path.join(os.path.realpath(self.path.parent), self.path.name, self.series.key if self.series else "")  # noqa: PTH118

    def fingerprint(self) -> list[int]:
        with blamed_on(self.path):
            found = [file.stat() for file in self.files]
        return [sum(file.st_size for file in found), max(file.st_mtime_ns for file in found)]


def find_inputs(paths: Sequence[Path], is_excluded: Callable[[Path], bool]) -> list[Input]:
    """Paths keep their order, and a folder's content is sorted. A DICOM series stands where its first file does."""
    names: dict[Path, Path] = {}
    for given in (Path(os.path.abspath(path)) for path in paths):  # noqa: PTH100
        files = _scans_below(given) if given.is_dir() else [given]
        for file in files:
            if not is_excluded(file):
                names.setdefault(file, file.relative_to(given if file != given else given.parent))
    dicom = dict.fromkeys(filter(_may_be_dicom, names))
    inputs = {file: Input(file, plain_name(name)) for file, name in names.items() if file not in dicom}
    for series in _dicom_series(dicom):
        first = series.files[0]
        name = (
            (names[first].parent.as_posix().strip(".") or first.parent.name) if series.uid else plain_name(names[first])
        )
        inputs[first] = Input(series.path, f"{name}_{series.part}" if series.part else name, series)
    return list({inputs[file].key: inputs[file] for file in names if file in inputs}.values())


def plain_name(path: Path) -> str:
    suffix = image_suffix(path) or (path.suffix if path.suffix.lower() in SUFFIXES else "")
    return path.as_posix()[: -len(suffix) or None]


def _scans_below(folder: Path) -> Iterator[Path]:
    return (file for file in files_under(folder) if image_suffix(file) or _may_be_dicom(file))


def _may_be_dicom(file: Path) -> bool:
    """A file that cannot be opened is kept, so that it is reported."""
    try:
        return not image_suffix(file) and is_dicom(file)
    except OSError:
        return True


def _dicom_series(files: Iterable[Path]) -> list[Series]:
    if not files:
        return []
    from edcp.imaging.formats.dicom.grouping import group_files

    series, _set_aside = group_files(files)
    return series
