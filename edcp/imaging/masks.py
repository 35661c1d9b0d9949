"""Checking that a given mask lies on its scan's grid."""

import numpy as np

from edcp.imaging.scan import Scan, describe_shape
from edcp.tasks import Task

AFFINE_TOLERANCE = 0.01


def require_same_grid(mask: Scan, scan: Scan) -> None:
    if mask.shape != scan.shape:
        raise ValueError(f"the mask is {describe_shape(mask.shape)}, but its image is {describe_shape(scan.shape)}")
    if mask.affine is None or scan.affine is None:
        return
    if np.abs(mask.affine - scan.affine).max() > AFFINE_TOLERANCE:
        raise ValueError("the mask's affine differs from its image's")


def labels_on_grid(mask: Scan, scan: Scan, task: Task) -> np.ndarray:
    """The mask as uint8. Raises ValueError unless it lies on the scan's grid and holds only the task's labels."""
    require_same_grid(mask, scan)
    values = mask.array.ravel(order="K")
    labelled = values[values != 0]
    unknown = np.unique(labelled[~covered(labelled, task.labels)])
    if unknown.size:
        raise ValueError(f"unknown labels {unknown[:8].tolist()}; the task has 0 and {task.labels}")
    return mask.array.astype(np.uint8, copy=False)


def covered(mask: np.ndarray, labels: tuple[int, ...] | list[int]) -> np.ndarray:
    """`np.isin`, but many times quicker for a few labels."""
    found = mask == labels[0]
    for label in labels[1:]:
        found |= mask == label
    return found
