"""The one place where image files are decoded."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps

from edcp.errors import blamed_on
from edcp.imaging.formats.dicom.files import Series, is_dicom
from edcp.imaging.scan import MAX_PIXELS, Scan, require_within_limit

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp")
NIFTI_SUFFIXES = (".nii", ".nii.gz")


def image_suffix(path: Path) -> str:
    """The lower-case ending of a picture or NIfTI file, and '' for any other."""
    return next((suffix for suffix in PICTURE_SUFFIXES + NIFTI_SUFFIXES if path.name.lower().endswith(suffix)), "")


def read_scan(path: Path, series: Series | None = None) -> Scan:
    """Read a picture, a NIfTI file, a DICOM file or a folder of one DICOM series.

    `series` picks one scan from a DICOM folder or file that holds several.
    """
    with blamed_on(path):
        return _decode(Path(path), _intensities, series)


def read_mask(path: Path) -> Scan:
    """Read whole-number labels, with no channel axis. The labels of a coloured palette are its indices."""
    with blamed_on(path):
        mask = _decode(Path(path), _labels, None)
        if mask.array.shape != mask.shape:
            raise ValueError("a mask needs one label for each pixel, but its channels differ")
        if mask.array.dtype.kind != "f":
            return mask
        labels = np.rint(mask.array)
        if np.abs(labels - mask.array).max() > 0.01:
            raise ValueError("a mask needs whole-number labels")
        return replace(mask, array=labels.astype(np.int32))


def _decode(path: Path, pixels: Callable[[Image.Image], np.ndarray], series: Series | None) -> Scan:
    if not path.exists():
        raise ValueError("no such file or folder")
    if path.is_dir() or (not image_suffix(path) and is_dicom(path)):
        from edcp.imaging.formats.dicom.reading import read_dicom

        scan = read_dicom(path, series)
    elif image_suffix(path) in PICTURE_SUFFIXES:
        scan = _read_picture(path, pixels)
    elif image_suffix(path) in NIFTI_SUFFIXES:
        from edcp.imaging.formats.nifti import read_nifti

        scan = read_nifti(path)
    else:
        raise ValueError("not a PNG, JPEG, TIFF, BMP, NIfTI or DICOM file")
    if scan.array.size == 0:
        raise ValueError("the image is empty")
    if scan.array.dtype.kind == "f" and not np.isfinite(scan.array).all():
        raise ValueError("the image holds non-finite values (NaN or infinity)")
    if scan.affine is None:
        return replace(scan, array=_without_equal_channels(scan.array))
    if not np.isfinite(scan.affine).all() or np.linalg.matrix_rank(scan.affine[:3, :3]) < 3:
        raise ValueError("the header gives no usable orientation and spacing")
    return scan


def _read_picture(path: Path, pixels: Callable[[Image.Image], np.ndarray]) -> Scan:
    try:
        picture = Image.open(path, formats=["PNG", "JPEG", "TIFF", "BMP"])
    except Image.DecompressionBombError as error:
        raise ValueError(f"the picture is over the limit of {MAX_PIXELS:,} pixels") from error
    with picture:
        require_within_limit(picture.size)
        if picture.format == "TIFF" and getattr(picture, "is_animated", False):
            raise ValueError("a TIFF of several pages is not one picture; save a volume as NIfTI")
        if picture.mode in ("RGB", "RGBA") and _has_16_bits(picture):
            return Scan(_deep_colour(path, picture))
        ImageOps.exif_transpose(picture, in_place=True)
        return Scan(pixels(picture))


def _has_16_bits(picture: ImageFile.ImageFile) -> bool:
    if picture.format == "TIFF":
        return 16 in np.ravel(picture.getexif().get(ExifTags.Base.BitsPerSample, 0))
    return picture.format == "PNG" and ";16" in str(picture.tile[0].args)


def _deep_colour(path: Path, picture: Image.Image) -> np.ndarray:
    """Pillow keeps only the high byte of 16-bit colour, which of a 10-bit camera's values is almost nothing."""
    import imagecodecs

    decode = imagecodecs.png_decode if picture.format == "PNG" else imagecodecs.tiff_decode
    array, exif = np.asarray(decode(path.read_bytes())), picture.getexif()
    if exif.get(ExifTags.Base.PlanarConfiguration) == 2 and picture.format == "TIFF":
        array = np.moveaxis(array, 0, -1)
    channels = (0, 1, 2) if array.shape[-1] > 2 else (0, 0, 0)  # Pillow calls 16-bit grey with alpha RGBA too
    bands = [Image.fromarray(array[..., channel]) for channel in channels]
    for band in bands:
        band.getexif()[ExifTags.Base.Orientation] = exif.get(ExifTags.Base.Orientation, 1)
    array = np.stack([np.asarray(ImageOps.exif_transpose(band)) for band in bands], axis=-1)
    # Bytes that were only stretched to 16 bits go the way of their 8-bit original.
    return array if (array % 257).any() else array.astype(np.uint8)


def _intensities(picture: Image.Image) -> np.ndarray:
    as_stored = picture.mode in ("L", "RGB", "F") or picture.mode.startswith("I")
    return np.asarray(picture if as_stored else picture.convert("RGBA").convert("RGB"))


def _labels(picture: Image.Image) -> np.ndarray:
    if picture.mode == "1":
        return np.asarray(picture).astype(np.uint8)
    values = _without_equal_channels(_intensities(picture))
    return np.asarray(picture) if picture.mode == "P" and values.ndim == 3 else values


def _without_equal_channels(array: np.ndarray) -> np.ndarray:
    """Grey pixels take one path, however they were stored. A sparse look settles most colour pictures."""
    if array.ndim == 3 and all(
        np.array_equal(part[..., 0], part[..., channel]) for part in (array[::16, ::16], array) for channel in (1, 2)
    ):
        return np.ascontiguousarray(array[..., 0])
    return array
