"""Decoding one scan from DICOM files."""

from functools import lru_cache
from pathlib import Path

import numpy as np
from pydicom import Dataset

from edcp.errors import InputError, blamed_on
from edcp.imaging.formats.dicom.files import Series, is_dicom
from edcp.imaging.formats.dicom.frames import Frame, frames_of
from edcp.imaging.formats.dicom.grouping import group_files
from edcp.imaging.formats.dicom.headers import open_file
from edcp.imaging.formats.dicom.pixels import Plane, fill_padding, planes_of
from edcp.imaging.formats.dicom.stacking import stack
from edcp.imaging.scan import Scan, require_within_limit


def read_dicom(path: Path, series: Series | None, as_mask: bool) -> Scan:
    """With no `series`, the file or folder must hold exactly one scan."""
    series = series or _only_series(path)
    if series.fault:
        raise ValueError(series.fault)
    frames: list[Frame] = []
    planes: list[Plane] = []
    count = sum(map(len, series.frames))
    for file, indices in zip(series.files, series.frames, strict=True):
        with blamed_on(file):
            header = _open_shared(file, file.stat().st_mtime_ns) if series.part and not series.uid else open_file(file)
            require_within_limit((header.Columns, header.Rows))
            require_within_limit((header.Columns, header.Rows, count))
            frames += frames_of(file, header, indices)
            planes += planes_of(header, indices, is_picture=count == 1)
    if not as_mask:
        fill_padding(planes)
    black, white = (count == 1 and planes[0].extent) or (0.0, None)
    if not frames[0].position:
        return Scan(planes[0].values, white=white, black=black, patient=series.patient)
    order, affine = stack(frames)
    voxels = np.stack([planes[index].values for index in order]).swapaxes(0, 2)
    return Scan(voxels, affine, white=white, black=black, patient=series.patient)


def _only_series(path: Path) -> Series:
    series, aside = group_files(filter(is_dicom, sorted(path.glob("[!.]*"))) if path.is_dir() else [path])
    if len(series) == 1:
        return series[0]
    if not series and aside:
        first = max(aside, key=lambda file: file.is_fault)
        raise InputError(f"{first.path}: {first.reason}")
    parts = ", ".join(one.part for one in series[:4] if one.part)
    raise ValueError(
        f"a folder or file must hold one series of DICOM images, but this holds {len(series)}"
        + (f" ({parts}); convert the one you want to NIfTI" if parts else "")
    )


@lru_cache(maxsize=1)
def _open_shared(file: Path, _changed: int) -> Dataset:
    """A file of hundreds of time points is asked for once for each."""
    return open_file(file)
