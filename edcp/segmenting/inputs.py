"""From the paths on a command line to an ordered list of scans. Every other file is left out with the reason."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from edcp.errors import InputError, blamed_on
from edcp.files import files_under
from edcp.imaging.channels import stacked
from edcp.imaging.formats.analyze import header_of
from edcp.imaging.formats.dicom.files import SUFFIXES, Series, is_dicom
from edcp.imaging.read import data_files, image_suffix, read_scan
from edcp.imaging.scan import Scan
from edcp.imaging.single_slice import for_layout
from edcp.segmenting.left_out import LeftOut
from edcp.segmenting.strays import HOUSEKEEPING, is_side_file, why_not_a_file, why_unknown

FRAGMENT = (
    "these slices go on where others in the folder end, but differ in series UID, patient ID or grid; "
    "if they are one scan, make those agree, and if not, give each scan a folder"
)


@dataclass(frozen=True, slots=True)
class Input:
    """One scan: a file, or the folder of a DICOM series. `name` is its path below the given folder, with no suffix.

    `companions` are further files that it is made of, such as a header's data. `channels` follow its own.
    A case of `t1.nii` and `t2.nii` `is_named_by_folder`.
    """

    path: Path
    name: str
    series: Series | None = None
    companions: tuple[Path, ...] = ()
    channels: tuple["Input", ...] = ()
    is_named_by_folder: bool = False

    @property
    def place(self) -> Path:
        """The file or folder that the last part of its name stands for."""
        return self.path.parent if self.is_named_by_folder else self.path

    @property
    def files(self) -> tuple[Path, ...]:
        further = (file for channel in self.channels for file in channel.files)
        return (*(self.series.files if self.series else [self.path]), *self.companions, *further)

    def read(self, layout: str) -> Scan:
        parts = (self, *self.channels)
        if layout != "picture" and any(part.series and part.series.is_fragment for part in parts):
            raise InputError(f"{self.path}: {FRAGMENT}")
        scans = [for_layout(read_scan(part.path, part.series), layout) for part in parts]
        return stacked(scans, [part.path for part in parts])

    @property
    def key(self) -> str:
        """The same however the path was spelled. Links to one file stay separate inputs."""
        path, part = (self.series.path, self.series.key) if self.series else (self.path, "")
        return os.path.join(os.path.realpath(path.parent), path.name, part)  # noqa: PTH118

    def fingerprint(self) -> list[int]:
        with blamed_on(self.path):
            return fingerprint(self.files)


def fingerprint(files: Iterable[Path | str]) -> list[int]:
    found = list(map(os.stat, files))
    return [sum(file.st_size for file in found), max(file.st_mtime_ns for file in found)]


def absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100


def plain_name(path: Path) -> str:
    suffix = image_suffix(path) or (path.suffix if path.suffix.lower() in SUFFIXES else "")
    return path.as_posix()[: -len(suffix) or None]


def find_inputs(
    paths: Sequence[Path], why_excluded: Callable[[Path], str], left_out: LeftOut | None = None
) -> list[Input]:
    """Paths keep their order, and a folder's content is sorted. A DICOM series stands where its first file does."""
    left_out = left_out or LeftOut()
    names = _names(paths, left_out)
    found: dict[Path, list[Input]] = {}
    dicom = []
    voxels = {file: data_files(file) for file in names if os.path.isfile(file)}  # noqa: PTH113
    held = {absolute(data) for files in voxels.values() for data in files}
    for file, name in names.items():
        if file in held:
            continue
        if reason := why_not_a_file(file):
            left_out.add(file, reason, not is_side_file(file) or not os.path.lexists(file))
        elif reason := why_excluded(file):
            left_out.note(file, reason)
        elif image_suffix(file):
            found[file] = [Input(file, plain_name(name), companions=tuple(voxels[file]))]
        elif is_dicom(file):
            dicom.append(file)
        elif is_side_file(file):
            left_out.note(file, "not a scan")
        else:
            left_out.problem(file, why_unknown(file))
    for item in _dicom_inputs(dicom, names, left_out):
        found.setdefault(item.files[0], []).append(item)
    return list({item.key: item for file in names for item in found.get(file, ())}.values())


def _names(paths: Sequence[Path], left_out: LeftOut) -> dict[Path, Path]:
    """Every file, with its path below the folder that was given."""

    def unreadable(error: OSError) -> None:
        left_out.problem(Path(error.filename), f"the folder cannot be read: {error.strerror}")

    def passed_over(path: Path, reason: str) -> None:
        if not path.name.startswith(HOUSEKEEPING):
            left_out.note(path, reason)

    names: dict[Path, Path] = {}
    for given in map(absolute, paths):
        if os.path.isdir(given):  # noqa: PTH112
            for file in files_under(given, unreadable, passed_over):
                names.setdefault(file, file.relative_to(given))
        else:
            file = header_of(given) or given
            names.setdefault(file, Path(file.name))
    return names


def _dicom_inputs(files: list[Path], names: dict[Path, Path], left_out: LeftOut) -> Iterator[Input]:
    if not files:
        return
    from edcp.imaging.formats.dicom.grouping import group_files

    all_series, set_aside = group_files(files)
    for file in set_aside:
        left_out.add(file.path, file.reason, file.is_fault)
    for series in all_series:
        first = names[series.files[0]]
        folder = first.parent.as_posix().strip(".") or series.path.name
        path, name = (series.path, folder) if series.files[1:] else (series.files[0], plain_name(first))
        yield Input(path, f"{name}_{series.part}" if series.part else name, series)
