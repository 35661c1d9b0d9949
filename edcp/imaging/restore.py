"""The way back from a network's regions to labels on the scan's own grid."""

import numpy as np
from PIL import Image

from edcp.imaging.geometry import Box, bounding_box, oriented
from edcp.imaging.scan import Scan
from edcp.tasks import Task

FULL = 255

Window = tuple[float, float, float, float]


def restore_labels(regions: np.ndarray, scan: Scan, box: Box, task: Task) -> np.ndarray:
    """Turn the predicted regions (N, R, *size) of a box into uint8 labels on the scan's own grid.

    Each region is resized linearly as a share of 255, one plane at a time: a large CT would take gigabytes at once.
    """
    labels = np.zeros(scan.shape, np.uint8, order="C" if scan.affine is None else "F")
    planes = labels[box][None] if scan.affine is None else oriented(labels, scan.affine)[box]
    shares = regions * np.uint8(FULL)
    if task.preprocessing.layout == "volume":
        by_region = [_resized(region.reshape(len(region), -1), (len(planes), region[0].size)) for region in shares[0]]
        shares = np.stack(by_region, axis=1).reshape(len(planes), -1, *regions.shape[-2:])
    paint = _paint_exclusive if task.activation == "softmax" else _paint_overlapping
    for plane, small in zip(planes, shares, strict=True):
        if found := bounding_box(small.any(axis=0)):
            part, source = _reach(found, small.shape[1:], plane.shape)
            plane[part] = paint(np.stack([_resized(share, plane[part].shape, source) for share in small]), task)
    return labels


def _reach(box: Box, old: tuple[int, ...], new: tuple[int, ...]) -> tuple[Box, Window]:
    """The part of a resized plane that a box of the old plane can colour, and where that part lies in the old one."""
    zoom = np.divide(new, old)
    starts = np.maximum(np.floor([part.start - 1 for part in box] * zoom) - 1, 0).astype(int)
    stops = np.minimum(np.ceil([part.stop + 1 for part in box] * zoom) + 1, new).astype(int)
    (top, left), (bottom, right) = starts * old / new, stops * old / new
    return tuple(map(slice, starts, stops)), (left, top, right, bottom)


def _resized(share: np.ndarray, shape: tuple[int, ...], source: Window | None = None) -> np.ndarray:
    if not share.any():
        return np.zeros(shape, np.uint8)
    return np.asarray(Image.fromarray(share).resize((shape[1], shape[0]), Image.Resampling.BILINEAR, source))


def _paint_exclusive(shares: np.ndarray, task: Task) -> np.ndarray:
    """The largest share wins, and the background has what the regions leave."""
    labels = np.zeros_like(shares[0])
    best = FULL - shares.sum(axis=0, dtype=np.int16)
    for share, members in zip(shares, task.regions.values(), strict=True):
        labels[share > best] = min(members)
        np.maximum(best, share, out=best)
    return labels


def _paint_overlapping(shares: np.ndarray, task: Task) -> np.ndarray:
    """A pixel takes the most specific label all of whose regions were predicted there."""
    inside = shares > FULL // 2
    holders = {label: [label in members for members in task.regions.values()] for label in task.labels}
    labels = np.zeros_like(shares[0])
    for label in sorted(holders, key=lambda label: (sum(holders[label]), -label)):
        labels[inside[holders[label]].all(axis=0)] = label
    return labels
