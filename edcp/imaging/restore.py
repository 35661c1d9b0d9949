"""The way back from a network's logits to labels on the scan's own grid."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from edcp.imaging.geometry import Box, between, bounding_box, interpolated
from edcp.imaging.grid import Grid
from edcp.imaging.painting import Exclusive, Overlapping
from edcp.imaging.scan import Scan
from edcp.tasks import Task

VALUES_AT_ONCE = 2**18


class Restore(NamedTuple):
    """From logits to uint8 on the scan's own grid: labels, which a call gives, or each region's probability."""

    labels: Callable[[np.ndarray], np.ndarray]
    probabilities: Callable[[np.ndarray], Iterator[np.ndarray]]

    def __call__(self, logits: np.ndarray) -> np.ndarray:
        return self.labels(logits)


def restore_labels(logits: np.ndarray, scan: Scan, box: Box, task: Task) -> np.ndarray:
    """Turn the logits (N, K, *size) of a box into uint8 labels on the scan's own grid.

    Probabilities are resampled linearly, and then cut. That is done a plane at a time and only near what was found:
    a large CT would take gigabytes at once.
    """
    labels = np.zeros(scan.shape, np.uint8, order="F" if scan.is_volume else "C")
    grid = Grid(scan, box, task.preprocessing)
    by_output = logits.swapaxes(0, 1) if task.preprocessing.layout == "slices" else logits[0]
    seen, fitted, places = grid.way_back()
    by_output, planes = by_output[:, *fitted], grid.view(labels)[*seen]
    if not scan.is_volume:
        planes, by_output, places = planes[None], by_output[:, None], [np.zeros(1), *places]
    painter = (Exclusive if task.activation == "softmax" else Overlapping)(task, by_output)
    for plane, depth in zip(planes, places[0], strict=True):
        near = slice(int(depth), int(np.ceil(depth)) + 1)
        if found := bounding_box(painter.found[near].max(axis=0)):
            _paint(plane, painter, by_output[:, near], found, [np.array([depth % 1]), *places[1:]])
    return labels


def _paint(
    plane: np.ndarray, painter: Exclusive | Overlapping, logits: np.ndarray, found: Box, places: list[np.ndarray]
) -> None:
    """Between voxels of the background there is only background, so all happens within one voxel of `found`."""
    source = [slice(max(part.start - 1, 0), part.stop + 1) for part in found]
    target = [between(along, part.start - 1, part.stop) for along, part in zip(places[1:], found, strict=True)]
    rows, columns = (along[to] - part.start for along, to, part in zip(places[1:], target, source, strict=True))
    shares, outputs = painter.contenders(logits[:, :, *source])
    shares = interpolated(interpolated(shares, 1, places[0])[:, 0], 2, columns)
    shares = np.ascontiguousarray(shares)
    band = VALUES_AT_ONCE // (len(outputs) * len(columns) + 1) + 1
    for top in range(0, len(rows), band):
        plane[*target][top : top + band] = painter.labels(interpolated(shares, 1, rows[top : top + band]), outputs)
