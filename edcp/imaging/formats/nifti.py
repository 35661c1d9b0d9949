"""NIfTI files of version 1 or 2, and Analyze pairs. zlib-ng takes half the time of Python's own gzip."""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from zlib_ng import gzip_ng, zlib_ng

from edcp.imaging.formats.nifti_geometry import placing_fields, true_affine
from edcp.imaging.mask_values import scaled_labels
from edcp.imaging.scan import Scan, volume_shape

UNITS = {1: "meter", 2: "mm", 3: "micron"}
MAX_NIFTI1_SIDE = 32767


def read_nifti(path: Path, voxels: Path | None, as_mask: bool) -> Scan:
    """nibabel is given open files: from a name it misreads mixed case, and never reaches gzip's checksum."""
    try:
        with ExitStack() as stack:
            files = [
                stack.enter_context(gzip_ng.open(name) if name.suffix.lower() == ".gz" else name.open("rb"))
                for name in filter(None, (path, voxels))
            ]
            kind = _kind(files[0].read(nibabel.Nifti2Header.sizeof_hdr), is_pair=voxels is not None)
            holders = {"header": nibabel.FileHolder(fileobj=files[0]), "image": nibabel.FileHolder(fileobj=files[-1])}
            image = kind.from_file_map(holders, mmap=False)
            array = _voxels(image, as_mask)
            files[-1].seek(0, os.SEEK_END)
    except PermissionError:
        raise
    except (EOFError, OSError, zlib_ng.error) as error:  # type: ignore[misc]
        raise ValueError(f"the file is truncated or damaged ({error})") from error
    fields = placing_fields(image.header)
    unit = UNITS.get(int(fields["xyzt_units"]), "unknown")
    return Scan(array, true_affine(fields, image.shape), unit, header=fields, is_flat=image.ndim == 2)


def nifti_image(scan: Scan) -> nibabel.Nifti1Image:
    """Viewers differ in which of a header's placements they follow, so all are kept as they were. No text is."""
    kind = nibabel.Nifti1Image if max(scan.shape) <= MAX_NIFTI1_SIDE else nibabel.Nifti2Image
    array = scan.array[:, :, 0] if scan.is_flat and scan.array.ndim == 3 else scan.array
    image = kind(array, None, dtype=array.dtype)
    if scan.header is None:
        image.header.set_sform(scan.affine, "scanner")
        image.header.set_qform(scan.affine, "scanner")
        image.header.set_xyzt_units(scan.unit)
    else:
        for name, value in scan.header.items():
            image.header[name] = value
    return image


def write_nifti(image: nibabel.Nifti1Image, path: Path) -> None:
    data = image.to_bytes()
    path.write_bytes(gzip_ng.compress(data, 2, mtime=0) if path.suffix == ".gz" else data)


def _kind(start: bytes, is_pair: bool) -> Any:
    pairs = (nibabel.Nifti1Pair, nibabel.Nifti2Pair, _Analyze)
    for kind in pairs if is_pair else (nibabel.Nifti1Image, nibabel.Nifti2Image):
        if kind.header_class.may_contain_header(start):
            return kind
    raise ValueError("the file is truncated, or is not NIfTI or Analyze")


class _Analyze(nibabel.AnalyzeImage):
    """With SPM's scale factor, but without its .mat file."""

    header_class = nibabel.Spm99AnalyzeHeader


def _voxels(image: Any, as_mask: bool) -> np.ndarray:
    stored, colours = image.dataobj, image.get_data_dtype().names
    shape = volume_shape((*(*image.shape, 1, 1)[: max(image.ndim, 3)], len(colours or [0])))
    if colours:
        return structured_to_unstructured(stored.get_unscaled()).reshape(shape)
    if stored.dtype.kind not in "iuf":
        raise ValueError("a NIfTI file must hold real numbers")
    if as_mask and (stored.slope, stored.inter) != (1, 0):
        return scaled_labels(stored.get_unscaled(), float(stored.slope), float(stored.inter)).reshape(shape)
    return np.asarray(stored).reshape(shape)
