"""Each region's probability on a scan's own grid, as bytes from 0 to 255. Only one region is in memory at a time."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import scipy  # loads special on first use

from edcp.imaging.geometry import Box, interpolated
from edcp.imaging.grid import Grid
from edcp.imaging.scan import Scan
from edcp.tasks import Task

CERTAIN = 255


def restore_probabilities(logits: np.ndarray, scan: Scan, box: Box, task: Task) -> Iterator[np.ndarray]:
    """What `restore_labels` cuts, from the logits (N, K, *size) of a box. What the network did not see is 0."""
    grid = Grid(scan, box, task.preprocessing)
    seen, fitted, places = grid.way_back()
    by_output = (logits.swapaxes(0, 1) if task.preprocessing.layout == "slices" else logits[0])[:, *fitted]
    if not scan.is_volume:
        by_output, places = by_output[:, None], [np.zeros(1), *places]
    for shares in region_probabilities(by_output, task.activation):
        found = np.zeros(scan.shape, np.uint8, order="F" if scan.is_volume else "C")
        planes = grid.view(found)[*seen]
        for plane, values in zip(planes if scan.is_volume else [planes], _planes(shares[None], places), strict=True):
            plane[...] = as_bytes(values[0])
        yield found


def probabilities_at(logits: np.ndarray, places: Sequence[np.ndarray], activation: str) -> Iterator[np.ndarray]:
    """Of logits (K, planes, rows, columns) that are first interpolated at `places`, as nnU-Net's are."""
    shape, is_softmax = [len(along) for along in places], activation == "softmax"
    totals = _stacked(map(_log_total, _planes(logits, places)), shape, np.float32) if is_softmax else None
    for output in logits[is_softmax:]:
        planes = (plane for (plane,) in _planes(output[None], places))
        shares = map(scipy.special.expit, planes) if totals is None else map(np.exp, map(np.subtract, planes, totals))
        yield _stacked(map(as_bytes, shares), shape, np.uint8)


def region_probabilities(logits: np.ndarray, activation: str) -> Iterator[np.ndarray]:
    """From logits (K, planes, rows, columns). A softmax's background is left out."""
    if activation != "softmax":
        return map(scipy.special.expit, logits)
    total = _stacked(map(_log_total, logits.swapaxes(0, 1)), logits.shape[1:], np.float32)
    return (np.exp(output - total) for output in logits[1:])


def as_bytes(shares: np.ndarray) -> np.ndarray:
    return np.rint(shares.clip(0, 1) * CERTAIN).astype(np.uint8)


def _planes(values: np.ndarray, places: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    depths, rows, columns = places
    for depth in depths:
        plane = interpolated(values[:, int(depth) : int(np.ceil(depth)) + 1], 1, np.array([depth % 1]))[:, 0]
        yield interpolated(interpolated(plane, 2, columns), 1, rows)


def _log_total(logits: np.ndarray) -> np.ndarray:
    highest = logits.max(axis=0)
    return highest + np.log(np.exp(logits - highest).sum(axis=0))


def _stacked(planes: Iterable[np.ndarray], shape: Sequence[int], kind: type) -> np.ndarray:
    """`np.stack` would hold them all twice."""
    return np.fromiter(planes, np.dtype((kind, tuple(shape[1:]))), shape[0])
