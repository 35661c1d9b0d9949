"""Sorting DICOM files into scans."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pydicom import dcmread

from edcp.imaging.formats.dicom.files import Series, SetAside


def group_files(files: Iterable[Path]) -> tuple[list[Series], list[SetAside]]:
    """Every file is in a series, or set aside with the reason. A series never spans folders.

    Several series may share a file, if it holds several scans as frames.
    """
    members: dict[tuple[Path, str], list[Path]] = {}
    aside = []
    for path in files:
        key = (path, "")
        with suppress(Exception):
            header = dcmread(path, stop_before_pixels=True)
            kind = header.file_meta.MediaStorageSOPClassUID
            if "Rows" not in header and kind.type == "SOP Class" and "Image" not in kind.name:
                aside.append(SetAside(path, f"not a scan ({kind.name})"))
                continue
            if all(header.get(key) for key in ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")):
                key = (path.parent, str(header.SeriesInstanceUID))
        members.setdefault(key, []).append(path)
    return [Series(tuple(paths), uid) for (_, uid), paths in members.items()], aside
