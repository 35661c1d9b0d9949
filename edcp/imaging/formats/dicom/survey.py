"""What the grouping keeps of each file: a folder may hold too many to keep their headers."""

from dataclasses import dataclass, field
from pathlib import Path

from pydicom import Dataset

from edcp.errors import InputError, blamed_on
from edcp.imaging.formats.dicom.files import SetAside, first_bytes, is_blank
from edcp.imaging.formats.dicom.frames import Frame, frames_of
from edcp.imaging.formats.dicom.headers import has_pixels, is_mosaic, open_file, why_no_scan, words

SERIES_UID_TAG = 0x0020000E


@dataclass(slots=True)
class File:
    """`uid` names its series, and is '' where the file is too damaged for that. Slices of one scan share a `kind`."""

    path: Path
    uid: str = ""
    instance: str = ""
    description: str = ""
    kind: tuple[object, ...] = ()
    frames: list[Frame] = field(default_factory=list)
    aside: SetAside | None = None
    is_blank: bool = False
    is_mosaic: bool = False


def survey(path: Path) -> File:
    file = File(path)
    try:
        with blamed_on(path):
            file.is_blank = is_blank(first_bytes(path))
            if file.is_blank:
                raise ValueError("the file is empty, or cut off before its header")
            _describe(file, open_file(path))
    except InputError as error:
        file.aside = SetAside(path, str(error).removeprefix(f"{path}: "), is_fault=True)
    return file


def _describe(file: File, header: Dataset) -> None:
    # Only an element after the UID shows that the UID itself is whole.
    if max(header.keys(), default=0) > SERIES_UID_TAG:
        file.uid = str(header.get("SeriesInstanceUID") or f"series-{header.get('SeriesNumber') or 1}")
    if reason := why_no_scan(header):
        file.aside = SetAside(file.path, reason)
    elif not has_pixels(header):
        raise ValueError("the file is truncated or holds no image")
    else:
        file.frames, file.is_mosaic = frames_of(file.path, header), is_mosaic(header)
        file.kind = (header.get("SOPClassUID"), header.Rows, header.Columns, *words(header.get("ImageType")))
        file.instance, file.description = str(header.get("SOPInstanceUID") or ""), str(header.get("SeriesDescription"))
