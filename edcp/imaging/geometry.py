"""Standard orientation, boxes and resizing."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from edcp.imaging.scan import Scan

Box = tuple[slice, ...]
"""A part of a grid: one slice with explicit ends for each axis."""


def standard_axes(affine: np.ndarray) -> list[tuple[int, int]]:
    """The stored axis that runs nearest to superior, anterior and right, each with its direction (1 or -1)."""
    from nibabel.orientations import io_orientation

    found = io_orientation(affine).astype(int)
    return [(int(axis), int(found[axis, 1])) for axis in np.argsort(found[:, 0])[::-1]]


def oriented(array: np.ndarray, affine: np.ndarray | None) -> np.ndarray:
    """A writable view of a volume whose axes run to superior, anterior and right. A picture stays as it is."""
    if affine is None:
        return array
    axes, directions = zip(*standard_axes(affine), strict=True)
    return array.transpose(*axes, *range(3, array.ndim))[tuple(slice(None, None, step) for step in directions)]


def oriented_shape(scan: Scan) -> tuple[int, ...]:
    return oriented(scan.array, scan.affine).shape[: len(scan.shape)]


def oriented_spacing(scan: Scan) -> np.ndarray | None:
    if scan.affine is None or scan.spacing is None:
        return None
    return scan.spacing[[axis for axis, _ in standard_axes(scan.affine)]]


def whole_box(shape: Sequence[int]) -> Box:
    return tuple(slice(0, side) for side in shape)


def box_sides(box: Box) -> np.ndarray:
    return np.array([part.stop - part.start for part in box])


def box_centre(box: Box) -> np.ndarray:
    return np.array([(part.stop + part.start) / 2 for part in box])


def box_around(centre: np.ndarray, sides: np.ndarray | float, shape: Sequence[int]) -> Box:
    """A box that is moved, and if need be shrunk, to lie inside the grid."""
    lengths = np.clip(np.rint(sides), 1, shape).astype(int)
    starts = np.clip(np.rint(centre - lengths / 2), 0, shape - lengths).astype(int)
    return tuple(slice(int(start), int(start + length)) for start, length in zip(starts, lengths, strict=True))


def bounding_box(mask: np.ndarray) -> Box | None:
    """The smallest box that holds every non-zero value."""
    box = whole_box(mask.shape)
    for axis in range(mask.ndim):
        filled = np.flatnonzero(mask[box].any(axis=tuple(other for other in range(mask.ndim) if other != axis)))
        if not filled.size:
            return None
        box = (*box[:axis], slice(int(filled[0]), int(filled[-1]) + 1), *box[axis + 1 :])
    return box


def resize(array: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Linear resampling of a 2D or 3D array to float32, with smoothing along the axes that shrink."""
    if array.shape == tuple(shape):
        return array.astype(np.float32, order="C")
    if array.ndim == 2:
        plane = Image.fromarray(np.ascontiguousarray(array, np.float32))
        return np.array(plane.resize((shape[1], shape[0]), Image.Resampling.BILINEAR))
    planes = np.stack([resize(plane, shape[1:]).ravel() for plane in array])
    return resize(planes, (shape[0], planes.shape[1])).reshape(shape)


def resize_labels(labels: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Nearest-neighbour resampling, on the same pixel centres as `resize`."""
    for axis, (old, new) in enumerate(zip(labels.shape, shape, strict=True)):
        if old != new:
            labels = labels[(*[slice(None)] * axis, (2 * np.arange(new) + 1) * old // (2 * new))]
    return labels


def between(places: np.ndarray, low: float, high: float) -> slice:
    return slice(*np.searchsorted(places, [low, high]))


def interpolated(array: np.ndarray, axis: int, places: np.ndarray) -> np.ndarray:
    """Linear interpolation along one axis, at `places` within it. Values that need none keep their type."""
    below, share = places.astype(int), (places % 1).astype(np.float32)
    if np.array_equal(places, np.arange(array.shape[axis])):
        return array
    before: tuple[Any, ...] = (slice(None),) * axis
    lower = array[*before, below]
    if not share.any():
        return lower
    rise = np.subtract(array[*before, below + (share > 0)], lower, dtype=np.float32)
    rise *= share.reshape(-1, *[1] * (array.ndim - axis - 1))
    rise += lower
    return rise
