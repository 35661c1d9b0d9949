"""The one place where image files are decoded."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from edcp.errors import blamed_on
from edcp.imaging.formats import analyze, metaimage, nrrd
from edcp.imaging.formats.dicom.files import Series, is_dicom
from edcp.imaging.formats.picture import read_picture
from edcp.imaging.mask_values import whole_numbers
from edcp.imaging.padding import without_padding
from edcp.imaging.scan import Scan
from edcp.imaging.values import settled_picture, with_background_filled

FORMATS = "PNG, JPEG, TIFF, BMP, GIF, WebP, PPM, NIfTI, Analyze, NRRD, MetaImage or DICOM"
PICTURE_SUFFIXES = (
    ".png", ".jpg", ".jpeg", ".jfif", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".ppm", ".pgm", ".pbm", ".pnm",
)  # fmt: skip
NIFTI_SUFFIXES = (".nii", ".nii.gz", ".hdr", ".hdr.gz")
SUFFIXES = (*PICTURE_SUFFIXES, *NIFTI_SUFFIXES, *nrrd.SUFFIXES, *metaimage.SUFFIXES)
DETACHED = {".hdr": analyze, ".hdr.gz": analyze, ".nhdr": nrrd, ".mhd": metaimage}


def image_suffix(path: Path) -> str:
    """The lower-case ending of a scan's file in any format but DICOM, and '' for any other."""
    return next((suffix for suffix in SUFFIXES if path.name.lower().endswith(suffix)), "")


def data_files(path: Path) -> list[Path]:
    """The files, such as .raw or .img, that hold the voxels of a header. A damaged header has none until it is read."""
    if kind := DETACHED.get(image_suffix(path)):
        with suppress(OSError, ValueError):
            return list(kind.data_files(path))
    return []


def read_scan(path: Path, series: Series | None = None) -> Scan:
    """Read a file in one of the FORMATS, or a folder of one DICOM series.

    `series` picks one scan from a DICOM folder or file that holds several.
    """
    with blamed_on(path):
        scan = without_padding(with_background_filled(_decode(Path(path), series, as_mask=False)))
        return scan if scan.is_volume else settled_picture(scan)


def read_mask(path: Path) -> Scan:
    """Read whole numbers, with no channel axis. The labels of a coloured palette are its indices."""
    with blamed_on(path):
        return whole_numbers(_decode(Path(path), None, as_mask=True))


def _decode(path: Path, series: Series | None, as_mask: bool) -> Scan:
    if not path.exists():
        raise ValueError("no such file or folder")
    path = analyze.header_of(path) or path
    suffix = image_suffix(path)
    if path.is_dir() or (not suffix and is_dicom(path)):
        from edcp.imaging.formats.dicom.reading import read_dicom

        scan = read_dicom(path, series, as_mask)
    elif suffix in PICTURE_SUFFIXES:
        scan = read_picture(path, as_mask)
    elif suffix in NIFTI_SUFFIXES:
        from edcp.imaging.formats.nifti import read_nifti

        scan = read_nifti(path, analyze.data_files(path)[0] if suffix in DETACHED else None, as_mask)
    elif suffix in nrrd.SUFFIXES:
        scan = nrrd.read_nrrd(path)
    elif suffix in metaimage.SUFFIXES:
        scan = metaimage.read_metaimage(path)
    else:
        raise ValueError(f"not a {FORMATS} file")
    if scan.array.size == 0:
        raise ValueError("the image is empty")
    if scan.affine is not None and not (
        np.isfinite(scan.affine).all() and np.linalg.matrix_rank(scan.affine[:3, :3]) == 3
    ):
        raise ValueError("the header gives no usable orientation and spacing")
    return scan
