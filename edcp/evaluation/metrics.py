"""Dice and surface distances of one region, in 2D or 3D."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.spatial import KDTree

from edcp.imaging.geometry import bounding_box

# A search in a tree costs about as much as this many pixels of a distance transform, which wins on speckled masks.
PIXELS_PER_SEARCH = 10


class Scores(NamedTuple):
    """Dice from 0 to 1; the 95th-percentile Hausdorff distance and the mean surface distance in the spacing's unit."""

    dice: float
    hd95: float
    msd: float


def score(predicted: np.ndarray, truth: np.ndarray, spacing: Sequence[float] | np.ndarray | None = None) -> Scores:
    """Compare two boolean masks. Without a spacing, distances are in pixels.

    For a sheared grid, the spacing is a matrix whose rows are the steps along each axis.
    Two empty masks agree perfectly. Where only one is empty, Dice is 0 and both distances are the image's diagonal.
    HD95 is the larger of the two directed 95th percentiles; the mean is over the points of both surfaces.
    """
    steps = np.ones(truth.ndim) if spacing is None else np.asarray(spacing, dtype=float)
    sizes = np.count_nonzero(predicted), np.count_nonzero(truth)
    if not any(sizes):
        return Scores(1.0, 0.0, 0.0)
    if not all(sizes):
        diagonal = math.hypot(*placed(np.array(truth.shape), steps))
        return Scores(0.0, diagonal, diagonal)
    box = bounding_box(predicted | truth)
    predicted, truth = predicted[box], truth[box]
    ours, theirs = surface(predicted), surface(truth)
    there, back = distances(ours, theirs, steps), distances(theirs, ours, steps)
    return Scores(
        dice=float(2 * np.count_nonzero(predicted & truth) / sum(sizes)),
        hd95=float(max(np.percentile(there, 95), np.percentile(back, 95))),
        msd=float(np.concatenate([there, back]).mean()),
    )


def surface(mask: np.ndarray) -> np.ndarray:
    """The pixels of the mask that share a face with the outside."""
    inner = mask.copy()
    for axis in range(mask.ndim):
        kept, whole = np.moveaxis(inner, axis, 0), np.moveaxis(mask, axis, 0)
        kept[1:] &= whole[:-1]
        kept[:-1] &= whole[1:]
        kept[0] = kept[-1] = False
    return mask ^ inner


def distances(start: np.ndarray, end: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """From each point of one surface to the nearest of the other."""
    origins = points(start)
    if steps.ndim == 2 or (len(origins) + np.count_nonzero(end)) * PIXELS_PER_SEARCH < start.size:
        return KDTree(placed(points(end), steps), leafsize=32, balanced_tree=False).query(placed(origins, steps))[0]
    nearest = distance_transform_edt(~end, steps, return_distances=False, return_indices=True)
    return np.linalg.norm((nearest[:, start].T - origins) * steps, axis=1)


def placed(indices: np.ndarray, steps: np.ndarray) -> np.ndarray:
    return indices @ steps if steps.ndim == 2 else indices * steps


def points(mask: np.ndarray) -> np.ndarray:
    return np.column_stack(np.unravel_index(np.flatnonzero(mask), mask.shape))
