"""Between a sheared grid, as a tilted gantry gives, and a right-angled one: ITK reads no other from NIfTI.

Each slice moves by whole pixels within its plane, so no voxel is lost, and none is off by over half a pixel.
"""

from dataclasses import replace

import numpy as np

from edcp.imaging.scan import Scan, require_within_limit

RIGHT_ANGLE_COSINE = 0.01


def right_angled(scan: Scan) -> Scan:
    """A volume with no channel axis, on a grid that is as much larger as it needs. The rest of that grid is zero."""
    starts, affine = _right_angled_grid(scan)
    if not starts.any():
        return replace(scan, affine=affine)
    width, height, depth = scan.shape
    shape = (*(starts.max(axis=0) + (width, height)).tolist(), depth)  # noqa: RUF005
    require_within_limit(shape)
    moved = np.zeros(shape, scan.array.dtype, order="F")
    for index, (x, y) in enumerate(starts):
        moved[x : x + width, y : y + height, index] = scan.array[..., index]
    return replace(scan, array=moved, affine=affine)


def sheared_back(array: np.ndarray, scan: Scan) -> np.ndarray:
    """An array on the scan's right-angled grid, on the scan's own."""
    (starts, _), (width, height, _) = _right_angled_grid(scan), scan.shape
    return np.stack([array[x : x + width, y : y + height, index] for index, (x, y) in enumerate(starts)], axis=-1)


def tilt_ignored(scan: Scan) -> np.ndarray:
    """The affine that ITK gives a DICOM series: the slices are stacked upright, a whole step apart."""
    assert scan.affine is not None
    affine, step = scan.affine.copy(), scan.affine[:3, 2]
    normal = np.cross(affine[:3, 0], affine[:3, 1])
    affine[:3, 2] = normal * np.sign(normal @ step) * np.linalg.norm(step) / np.linalg.norm(normal)
    return affine


def _right_angled_grid(scan: Scan) -> tuple[np.ndarray, np.ndarray]:
    """Where each slice begins in that grid, and its affine. Slices that are themselves skewed stay as they are."""
    assert scan.affine is not None
    directions, sides = np.linalg.qr(scan.affine[:3, :3])
    if abs(sides[0, 1]) > RIGHT_ANGLE_COSINE * abs(sides[1, 1]):
        return np.zeros((scan.shape[2], 2), int), scan.affine
    drift = np.linalg.solve(sides[:2, :2], sides[:2, 2])
    shifts = np.rint(np.outer(np.arange(scan.shape[2]), drift)).astype(int)
    affine = scan.affine.copy()
    affine[:3, :3] = directions * np.diag(sides)
    affine[:3, 3] += affine[:3, :2] @ shifts.min(axis=0)
    return shifts - shifts.min(axis=0), affine
