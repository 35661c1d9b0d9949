"""Masks on a scan's own grid: checking a given one, and the way back from a network's regions."""

import numpy as np

from edcp.imaging.geometry import Box, box_sides, oriented, resize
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


def restore_labels(regions: np.ndarray, scan: Scan, box: Box, task: Task) -> np.ndarray:
    """Turn the predicted regions (N, R, *size) of a box into uint8 labels on the scan's own grid."""
    by_region = regions.swapaxes(0, 1) if task.preprocessing.layout == "slices" else regions[0]
    paint = _paint_exclusive if task.activation == "softmax" else _paint_overlapping
    labels = np.zeros(scan.shape, np.uint8, order="C" if scan.affine is None else "F")
    oriented(labels, scan.affine)[box] = paint(by_region, tuple(box_sides(box).tolist()), task)
    return labels


def _paint_exclusive(regions: np.ndarray, shape: tuple[int, ...], task: Task) -> np.ndarray:
    labels = np.zeros(shape, np.uint8)
    best = resize(np.logical_not(regions.any(axis=0)), shape)
    for region, own_labels in zip(regions, task.regions.values(), strict=True):
        share = resize(region, shape)
        labels[share > best] = min(own_labels)
        np.maximum(best, share, out=best)
    return labels


def _paint_overlapping(regions: np.ndarray, shape: tuple[int, ...], task: Task) -> np.ndarray:
    """A pixel takes the most specific label all of whose regions were predicted there."""
    inside = [resize(region, shape) > 0.5 for region in regions]
    holders = {
        label: [index for index, own_labels in enumerate(task.regions.values()) if label in own_labels]
        for label in task.labels
    }
    labels = np.zeros(shape, np.uint8)
    for label in sorted(holders, key=lambda label: (len(holders[label]), -label)):
        labels[np.logical_and.reduce([inside[index] for index in holders[label]])] = label
    return labels
