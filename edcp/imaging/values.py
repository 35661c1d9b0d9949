"""Intensities that do not depend on the container: channels, transparency, bit depth and missing values."""

from dataclasses import replace

import numpy as np

from edcp.imaging.scan import Scan

WHITES = (255, 1023, 4095, 16383, 65535)
# Filters and resampling leave floats a little outside their range.
OVERSHOOT = 0.2
MAX_MISSING_SHARE = 0.1


def settled_picture(picture: Scan) -> Scan:
    """Grey or RGB, with its value of white."""
    array = without_equal_channels(_without_alpha(picture.array))
    return replace(picture, array=array, white=picture.white or white_of(array))


def split_alpha(array: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """The colours (H, W, C) of a picture, and its alpha if that varies."""
    array = np.atleast_3d(array)
    if array.shape[2] in (1, 3):
        return array, None
    alpha = array[..., -1]
    return array[..., :-1], alpha if alpha.min() < alpha.max() else None


def is_one_colour(colours: np.ndarray) -> bool:
    return bool((colours == colours[(0,) * (colours.ndim - 1)]).all())


def without_equal_channels(array: np.ndarray) -> np.ndarray:
    """Grey pixels take one path, however they were stored. A sparse look settles most colour pictures."""
    if array.ndim == 3 and all(
        np.array_equal(part[..., 0], part[..., channel])
        for part in (array[::16, ::16], array)
        for channel in range(1, array.shape[2])
    ):
        array = array[..., 0]
    return np.ascontiguousarray(array)


def _without_alpha(array: np.ndarray) -> np.ndarray:
    """What lies under a transparent pixel is up to the program that saved it, so it becomes black."""
    colours, alpha = split_alpha(array)
    if alpha is None:
        return colours
    return alpha if is_one_colour(colours) else colours * (alpha > 0)[..., None]


def white_of(array: np.ndarray) -> float:
    """Files seldom say that they hold 12 bits in 16, or bytes as floats: white is the least that holds the values.

    Values well below zero are in a unit of their own, such as Hounsfield's, and are left in it.
    """
    if array.dtype == np.uint8:
        return 255.0
    lowest, highest = float(array.min()), float(array.max())
    if lowest < -OVERSHOOT * highest:
        return 1.0
    if array.dtype.kind == "f":
        return float(next((white for white in (1, *WHITES) if highest <= white * (1 + OVERSHOOT)), 1))
    if array.dtype == np.uint16 and highest and _is_stretched(array):
        return 65535.0
    top = np.iinfo(array.dtype).max
    return float(next((white for white in WHITES if highest <= white <= top), top))


def unstretched(colours: np.ndarray) -> np.ndarray:
    """Bytes that were only stretched to 16 bits go the way of their 8-bit original."""
    return colours.astype(np.uint8) if colours.dtype == np.uint16 and _is_stretched(colours) else colours


def _is_stretched(array: np.ndarray) -> bool:
    return not any((part % 257).any() for part in (array[::16], array))


def with_background_filled(scan: Scan) -> Scan:
    """Resampling and fitting leave NaN where they had no data. In the background it takes the value round it."""
    if scan.array.dtype.kind != "f" or np.isfinite(scan.array).all():
        return scan
    scan = replace(scan, array=scan.array.copy(order="K"))
    for channel in scan.channels:
        _fill(channel)
    return scan


def _fill(values: np.ndarray) -> None:
    from scipy import ndimage

    missing = ~np.isfinite(values)
    count = np.count_nonzero(missing)
    if not count:
        return
    advice = "replace them with the values that they stand for"
    if count > MAX_MISSING_SHARE * values.size:
        raise ValueError(f"{count / values.size:.0%} of the image is non-finite (NaN or infinity); {advice}")
    holes, hole_count = ndimage.label(missing, np.ones((3,) * values.ndim))
    nearby = ndimage.maximum_filter(holes, 3)
    rim = (nearby > 0) & ~missing
    is_bright = values[rim] > values.mean(where=~missing, dtype=np.float64)
    bright, whole = (np.bincount(nearby[rim], weights, hole_count + 1) for weights in (is_bright, None))
    if (2 * bright > whole).any():
        raise ValueError(f"the image holds non-finite values (NaN or infinity) inside the subject; {advice}")
    values[missing] = np.median(values[rim])
