"""From the paths on a command line to an ordered list of scans."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from edcp.errors import blamed_on
from edcp.imaging.read import image_suffix, is_dicom


@dataclass(frozen=True, slots=True)
class Input:
    """A file, or the folder of a DICOM `series`. `name` is its path below the given folder, with no suffix."""

    path: Path
    name: str
    series: tuple[Path, ...] = ()
    series_uid: str = ""

    @property
    def key(self) -> str:
        """The same however the path was spelled. Links to one file stay separate inputs."""
        return os.path.join(os.path.realpath(self.path.parent), self.path.name, self.series_uid)  # noqa: PTH118

    def fingerprint(self) -> list[int]:
        with blamed_on(self.path):
            found = [file.stat() for file in self.series or [self.path]]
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
    for uid, (first, *others) in _dicom_series(dicom):
        if uid == str(first):
            inputs[first] = Input(first, plain_name(names[first]))
        else:
            name = names[first].parent.as_posix().strip(".") or first.parent.name
            inputs[first] = Input(first.parent, name, (first, *others), uid)
    return list({inputs[file].key: inputs[file] for file in names if file in inputs}.values())


def plain_name(path: Path) -> str:
    suffix = image_suffix(path) or (".dcm" if path.suffix.lower() == ".dcm" else "")
    return path.as_posix()[: -len(suffix) or None]


def files_below(folder: Path) -> Iterator[Path]:
    """Every file that is not hidden. Linked folders are followed, but none twice."""
    seen = set()

    def refuse(error: OSError) -> None:
        raise error

    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        real = os.path.realpath(parent)
        folders[:] = [] if real in seen else sorted(name for name in folders if not name.startswith("."))
        if real not in seen:
            yield from (Path(parent, name) for name in sorted(files) if not name.startswith("."))
        seen.add(real)


def _scans_below(folder: Path) -> Iterator[Path]:
    return (file for file in files_below(folder) if image_suffix(file) or _may_be_dicom(file))


def _may_be_dicom(file: Path) -> bool:
    """A file that cannot be opened is kept, so that it is reported."""
    try:
        return is_dicom(file)
    except OSError:
        return True


def _dicom_series(files: Iterable[Path]) -> Iterator[tuple[str, list[Path]]]:
    folders: dict[Path, list[Path]] = {}
    for file in files:
        folders.setdefault(file.parent, []).append(file)
    for members in folders.values():
        from edcp.imaging.formats.dicom import group_series

        yield from group_series(members).items()
