"""A scan as the stack of planes that a reader pages through."""

from typing import NamedTuple

import numpy as np

from edcp.imaging.geometry import oriented, oriented_spacing, standard_axes
from edcp.imaging.scan import Scan

# The patient's side at the top and the left of an axial, a coronal and a sagittal plane.
SIDES = ("AR", "SR", "SA")
THICK = 1.5


class Planes(NamedTuple):
    """`numbers` count the planes from 1 as the file stores them, and `pixel` is a pixel's height and width."""

    scan: Scan
    axis: int
    numbers: range
    pixel: np.ndarray
    sides: str

    def of(self, array: np.ndarray) -> np.ndarray:
        """A view (plane, row, column, ...) of an array on the scan's grid, as radiologists see it."""
        if self.scan.affine is None:
            return array[None]
        return np.moveaxis(oriented(array, self.scan.affine), self.axis, 0)[:, ::-1, ::-1]


def planes_of(scan: Scan) -> Planes:
    """A volume is cut as it was acquired if its slices are thick or it has only one, and otherwise axially."""
    if scan.affine is None or (spacing := oriented_spacing(scan)) is None:
        return Planes(scan, 0, range(1, 2), np.ones(2), "")
    axes = standard_axes(scan.affine)
    depths = [scan.shape[stored] for stored, _ in axes]
    axis = depths.index(1) if 1 in depths else int(np.argmax(spacing * [THICK, 1, 1]))
    return Planes(scan, axis, range(1, depths[axis] + 1)[:: axes[axis][1]], np.delete(spacing, axis), SIDES[axis])
