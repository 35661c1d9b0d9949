"""A volume of one slice, as the picture that a viewer shows."""

from dataclasses import replace

import numpy as np

from edcp.imaging.geometry import oriented, standard_axes
from edcp.imaging.scan import Scan
from edcp.imaging.values import settled_picture


def for_layout(scan: Scan, layout: str) -> Scan:
    """The scan as a task of this layout takes it: one slice, grey or in colour, serves as a picture."""
    if layout != "picture" or not scan.is_volume or 1 not in scan.shape:
        return scan
    channels, kind = scan.array.shape[3:], scan.array.dtype
    if channels and not (channels == (3,) and kind.kind == "u") and (channels, kind) != ((4,), np.uint8):
        return scan  # sequences or times, not colours
    pixels = np.ascontiguousarray(shown(scan.array, scan))
    return settled_picture(Scan(pixels, white=scan.white, black=scan.black, slice_of=scan))


def shown(array: np.ndarray, scan: Scan) -> np.ndarray:
    """A writable view of an array on the slice's grid, as radiologists see it, in whichever order it was stored.

    The head or else the front is at the top, and the patient's right or else the front on the left.
    """
    view = oriented(array, scan.affine)[::-1, ::-1, ::-1]
    return view.squeeze(view.shape.index(1))


def as_stored(values: np.ndarray, scan: Scan) -> Scan:
    """Values on the scan's grid, placed as its file is: a slice that served as a picture is turned back."""
    if not scan.slice_of:
        return replace(scan, array=values)
    stored = np.zeros(scan.slice_of.shape, values.dtype)
    shown(stored, scan.slice_of)[:] = values
    return replace(scan.slice_of, array=stored)


def is_stored_as_shown(scan: Scan) -> bool:
    """Whether the first axis runs along the rows of the picture, and the second down its columns."""
    assert scan.affine is not None
    return [found for found in standard_axes(scan.affine) if found[0] != 2] == [(1, -1), (0, -1)]
