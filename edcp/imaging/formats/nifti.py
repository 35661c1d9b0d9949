"""NIfTI files, of version 1 or 2. zlib-ng takes half the time of Python's own gzip."""

import os
from pathlib import Path

import numpy as np
from nibabel import FileHolder, Nifti1Header, Nifti1Image, Nifti2Header, Nifti2Image
from zlib_ng import gzip_ng, zlib_ng

from edcp.imaging.scan import Scan, describe_shape, require_within_limit


def read_nifti(path: Path) -> Scan:
    """nibabel is given an open file: from a name it misreads mixed case, and never reaches gzip's checksum."""
    try:
        with gzip_ng.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            start = file.read(Nifti2Header.sizeof_hdr)
            kind = Nifti1Image if Nifti1Header.may_contain_header(start) else Nifti2Image
            if not kind.header_class.may_contain_header(start):
                raise ValueError("the file is truncated, or is not NIfTI")
            image = kind.from_file_map({"image": FileHolder(fileobj=file)}, mmap=False)
            shape = _volume_shape(image)
            array = np.asarray(image.dataobj).reshape(shape)
            file.seek(0, os.SEEK_END)
    except PermissionError:
        raise
    except (EOFError, OSError, zlib_ng.error) as error:  # type: ignore[misc]
        raise ValueError(f"the file is truncated or damaged ({error})") from error
    return Scan(array, image.affine, image.header.get_xyzt_units()[0])


def write_nifti(image: Nifti1Image, path: Path) -> None:
    data = image.to_bytes()
    path.write_bytes(gzip_ng.compress(data, 2, mtime=0) if path.suffix == ".gz" else data)


def _volume_shape(image: Nifti1Image) -> tuple[int, ...]:
    """Three axes and perhaps one of channels."""
    if image.get_data_dtype().kind not in "iuf":
        raise ValueError("a NIfTI file must hold real numbers")
    shape = (*image.shape, 1, 1)[:3] + tuple(side for side in image.shape[3:] if side != 1)
    if len(shape) > 4:
        raise ValueError(f"{describe_shape(image.shape)} has too many axes for a volume")
    require_within_limit(shape)
    return shape
