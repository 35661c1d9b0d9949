"""DICOM files: sorting them into series, and stacking a series into a volume."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydicom import Dataset, dcmread
from pydicom.pixels import apply_color_lut, apply_modality_lut

from edcp.errors import blamed_on
from edcp.imaging.formats.dicom.files import Series, is_dicom
from edcp.imaging.formats.dicom.grouping import group_files
from edcp.imaging.scan import Scan, require_within_limit

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
UNEVEN_SHARE_OF_A_STEP = 0.1


def read_dicom(path: Path, series: Series | None = None) -> Scan:
    files = series.files if series else (_only_series(path) if path.is_dir() else [path])
    headers = [_read_header(file) for file in files]
    first = headers[0]
    if len(files) == 1 and not _is_placed(first):
        require_within_limit((first.Rows, first.Columns))
        return Scan(_read_pixels(files[0]))
    require_within_limit((first.Columns, first.Rows, len(files)))
    order, affine = _stacking(headers)
    planes = np.stack([_read_pixels(files[index]) for index in order])
    return Scan(planes.swapaxes(0, 2), affine)


def _only_series(folder: Path) -> Sequence[Path]:
    series, _ = group_files(filter(is_dicom, sorted(folder.glob("[!.]*"))))
    if len(series) != 1:
        for one in series:
            _read_header(one.files[0])
        raise ValueError(f"a folder must hold one series of DICOM files, but this holds {len(series)}")
    return series[0].files


def _is_placed(header: Dataset) -> bool:
    return all(header.get(key) for key in ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing"))


def _read_header(file: Path) -> Dataset:
    with blamed_on(file):
        header = dcmread(file, stop_before_pixels=True)
        if "Rows" not in header or "Columns" not in header:
            raise ValueError("the DICOM file is truncated or holds no image")
        if int(header.get("NumberOfFrames") or 1) > 1:
            raise ValueError("multi-frame DICOM is not read; convert it to NIfTI")
        return header


def _read_pixels(file: Path) -> np.ndarray:
    with blamed_on(file):
        image = dcmread(file)
        if image.PhotometricInterpretation == "PALETTE COLOR":
            return apply_color_lut(image.pixel_array, image)
        pixels = apply_modality_lut(image.pixel_array, image)
        if image.PhotometricInterpretation == "MONOCHROME1":
            pixels = pixels.max() - pixels
        return pixels.astype(np.float32) if pixels.dtype.kind == "f" else pixels


def _stacking(headers: Sequence[Dataset]) -> tuple[np.ndarray, np.ndarray]:
    """The order of the slices and the affine of (column, row, slice), from positions and never from file names."""
    grids = np.array([[*h.ImageOrientationPatient, *h.PixelSpacing, h.Rows, h.Columns] for h in headers], float)
    if np.abs(grids - grids[0]).max() > 1e-3:
        raise ValueError("the slices of the series differ in size, spacing or orientation")
    along_row, along_column, (between_rows, between_columns) = grids[0, :3], grids[0, 3:6], grids[0, 6:8]
    normal = np.cross(along_row, along_column)
    positions = np.array([header.ImagePositionPatient for header in headers], float)
    order = np.argsort(positions @ normal)
    if len(order) == 1:
        step = normal * float(headers[0].get("SliceThickness") or 1)
    else:
        steps = np.diff(positions[order], axis=0)
        step = steps.mean(axis=0)
        if np.linalg.norm(steps - step, axis=1).max() >= UNEVEN_SHARE_OF_A_STEP * np.linalg.norm(step):
            raise ValueError("the slices are unevenly spaced: some are missing or repeated")
    affine = np.eye(4)
    affine[:3] = np.column_stack([along_row * between_columns, along_column * between_rows, step, positions[order[0]]])
    return order, LPS_TO_RAS @ affine
