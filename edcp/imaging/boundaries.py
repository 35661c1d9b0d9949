"""Labels from logits that are resampled linearly, with no logits on the new grid but those near a boundary."""

from collections.abc import Callable, Sequence

import numpy as np

from edcp.imaging.geometry import interpolated

Choose = Callable[[np.ndarray], np.ndarray]
"""From logits (K, ...) to a uint8 choice. Whatever is chosen for two sets of logits is chosen between them too."""


def highest(logits: np.ndarray) -> np.ndarray:
    """`argmax(0)`, which would copy the logits."""
    choice, best = np.zeros(logits.shape[1:], np.uint8), logits[0].copy()
    for index, each in enumerate(logits[1:], 1):
        np.maximum(choice, (each > best) * np.uint8(index), out=choice)
        np.maximum(best, each, out=best)
    return choice


def last_positive(logits: np.ndarray) -> np.ndarray:
    """Counted from 1, and 0 where none is."""
    choice = np.zeros(logits.shape[1:], np.uint8)
    for index, each in enumerate(logits, 1):
        np.maximum(choice, (each > 0) * np.uint8(index), out=choice)
    return choice


def chosen_at(logits: np.ndarray, places: Sequence[np.ndarray], choose: Choose) -> np.ndarray:
    """`choose` of the logits (K, planes, rows, columns), interpolated at the `places` of each axis."""
    depths, rows, columns = places
    choices = np.empty([len(along) for along in places], np.uint8)
    for index, depth in enumerate(depths):
        if index and depth == depths[index - 1]:
            choices[index] = choices[index - 1]
        else:
            near = logits[:, int(depth) : int(np.ceil(depth)) + 1]
            choices[index] = _in_plane(interpolated(near, 1, np.array([depth % 1]))[:, 0], rows, columns, choose)
    return choices


def _in_plane(logits: np.ndarray, rows: np.ndarray, columns: np.ndarray, choose: Choose) -> np.ndarray:
    coarse = choose(logits)
    height, width = coarse.shape
    if np.array_equal(rows, np.arange(height)) and np.array_equal(columns, np.arange(width)):
        return coarse
    top, left = rows.astype(int), columns.astype(int)
    fine = coarse.take(left, 1).take(top, 0)
    beyond = np.pad(coarse, (0, 1), "edge")
    mixed = (coarse != beyond[1:, :-1]) | (coarse != beyond[:-1, 1:]) | (coarse != beyond[1:, 1:])
    if mixed.any():
        row, column = np.divmod(np.flatnonzero(mixed.take(left, 1).take(top, 0)), len(columns))
        down, across = (rows % 1).astype(np.float32)[row], (columns % 1).astype(np.float32)[column]
        flat, corner = logits.reshape(len(logits), -1), top[row] * width + left[column]
        upper, lower = (
            _between(flat.take(start, 1), flat.take(start + (across > 0), 1), across)
            for start in (corner, corner + width * (down > 0))
        )
        fine[row, column] = choose(_between(upper, lower, down))
    return fine


def _between(start: np.ndarray, end: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Overwrites `end`."""
    end -= start
    end *= share
    end += start
    return end
