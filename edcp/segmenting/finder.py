"""Cropping a scan with no labels as the training scans were cropped by theirs."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Literal

import numpy as np
from scipy import ndimage

from edcp.imaging.geometry import (
    Box,
    bounding_box,
    box_around,
    box_centre,
    box_sides,
    oriented_shape,
    oriented_spacing,
    resize_labels,
    whole_box,
)
from edcp.imaging.preprocess import crop_box, network_input
from edcp.imaging.scan import Scan
from edcp.imaging.settings import Preprocessing
from edcp.segmenting.disc import guess_disc, is_whole_frame

Framing = Literal["auto", "whole", "cropped"]

UNCALIBRATED_DISC_SHARE = 0.45
MAX_REFINEMENTS = 4
SETTLED_SHARE = 0.06
# A network that fails on a new domain must not shrink the crop onto a speck, nor widen it without end.
SCALE_LIMITS = 0.6, 1.7
MAX_WINDOWS = 1000
VOTE_GRID_SIDE = 64


@dataclass(frozen=True)
class Finder:
    """`predict` gives the regions (N, R, *size) of a network input. It must not adapt: trial crops are not cases."""

    settings: Preprocessing
    predict: Callable[[np.ndarray], np.ndarray]
    framing: Framing = "auto"

    def box(self, scan: Scan) -> Box:
        """The part of the oriented scan to segment."""
        shape = oriented_shape(scan)
        if self.settings.crop != "labels" or self.framing == "cropped":
            return crop_box(shape, self.settings)
        if self.settings.finder == "windows":
            return self._refined(scan, self._best_window(scan, shape))
        if self.framing == "auto" and not is_whole_frame(scan.array):
            return whole_box(shape)
        centre, diameter = guess_disc(scan.array)
        return self._refined(scan, box_around(centre, diameter / self._share, shape))

    @property
    def _share(self) -> float:
        if self.settings.calibration:
            return self.settings.calibration.share
        return UNCALIBRATED_DISC_SHARE if self.settings.crop_side else 1 / (1 + 2 * self.settings.crop_margin)

    def _foreground(self, scan: Scan, box: Box) -> np.ndarray:
        found = self.predict(network_input(scan, box, self.settings)).any(axis=1)
        return found if self.settings.layout == "slices" else found[0]

    def _refined(self, scan: Scan, box: Box) -> Box:
        """Centre and size the box by what the network finds in it, until it stays put."""
        limits = [limit * box_sides(box) for limit in SCALE_LIMITS]
        for _ in range(MAX_REFINEMENTS):
            found = self._foreground(scan, box)
            structure = bounding_box(main_part(found, _centrality(found.shape)))
            if structure is None:
                break
            zoom = box_sides(box) / found.shape
            centre = box_centre(box) + (box_centre(structure) - np.array(found.shape) / 2) * zoom
            sides = box_sides(structure) * zoom / self._share
            if self.settings.crop_side:
                sides[:] = sides.mean()
            previous, box = box, box_around(centre, np.clip(sides, *limits), oriented_shape(scan))
            moves = np.abs([box_centre(box) - box_centre(previous), box_sides(box) - box_sides(previous)])
            if (moves <= SETTLED_SHARE * box_sides(box)).all():
                break
        return box

    def _best_window(self, scan: Scan, shape: tuple[int, ...]) -> Box:
        """A network trained on crops sees the structure in every window, but overlapping windows agree only on it."""
        sides = np.minimum(self._window_sides(scan, shape), shape)
        windows = overlapping_windows(sides, shape)
        if len(windows) == 1:
            return windows[0]
        zoom = np.minimum(1, VOTE_GRID_SIDE / sides)
        votes, chances = np.zeros((2, *np.ceil(zoom * shape).astype(int)), np.float32)
        for window in windows:
            part = box_around(box_centre(window) * zoom, sides * zoom, votes.shape)
            votes[part] += resize_labels(self._foreground(scan, window), votes[part].shape)
            chances[part] += 1
        agreement = votes**2 / np.maximum(chances, 1)
        structure = bounding_box(main_part(agreement > agreement.max() / 2, agreement)) or whole_box(votes.shape)
        return box_around(box_centre(structure) / zoom, sides, shape)

    def _window_sides(self, scan: Scan, shape: tuple[int, ...]) -> np.ndarray:
        calibration, spacing = self.settings.calibration, oriented_spacing(scan)
        if calibration and calibration.millimetres and spacing is not None:
            return np.maximum(1, calibration.millimetres / spacing)
        return np.full(len(shape), self.settings.crop_side or max(shape))


def overlapping_windows(sides: np.ndarray, shape: tuple[int, ...]) -> list[Box]:
    """Windows that cover the grid and overlap by at least half."""
    counts = [math.ceil(2 * (extent - side) / side) + 1 for side, extent in zip(sides, shape, strict=True)]
    if math.prod(counts) > MAX_WINDOWS:
        raise ValueError(f"the search would take over {MAX_WINDOWS} windows; check the spacing, or crop the scan")
    centres = [np.linspace(side / 2, end - side / 2, n) for side, end, n in zip(sides, shape, counts, strict=True)]
    return [box_around(np.array(centre), sides, shape) for centre in itertools.product(*centres)]


def main_part(mask: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The connected part with the most weight."""
    parts, count = ndimage.label(mask)
    return mask if count < 2 else parts == np.bincount(parts[mask], weights[mask]).argmax()


def _centrality(shape: tuple[int, ...]) -> np.ndarray:
    return reduce(np.multiply.outer, [np.hanning(side) ** 2 + 1e-3 for side in shape])
