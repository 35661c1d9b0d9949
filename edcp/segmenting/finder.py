"""Cropping a scan with no labels as the training scans were cropped by theirs."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy  # loads ndimage only if a frame has to be searched

from edcp.imaging.geometry import (
    Box,
    box_around,
    box_centre,
    box_sides,
    oriented_shape,
    whole_box,
)
from edcp.imaging.preprocess import crop_box, network_input
from edcp.imaging.scan import Scan
from edcp.preprocessing import Preprocessing
from edcp.segmenting.disc import framing_by_scale, guess_disc, outlines_an_edge
from edcp.segmenting.field import in_black_surround, surround_of
from edcp.segmenting.matching import best_window

Framing = Literal["auto", "whole", "cropped"]

# About the disc's share of an 800 px crop, for a model that was saved with no calibration.
UNCALIBRATED_SHARE = 0.45
MAX_TRIALS = 4
SETTLED_RATIO = 1.15
# Of the first crop's side. A network that fails on a new camera must not shrink the crop onto a speck.
SMALLEST_SCALE, FALLBACK_SCALE, LARGEST_SCALE = 0.7, 1.4, 3.0


@dataclass(frozen=True)
class Finder:
    """`predict` gives the regions (N, R, *size) of a network input. It must not adapt: trial crops are not cases."""

    settings: Preprocessing
    predict: Callable[[np.ndarray], np.ndarray]
    framing: Framing = "auto"

    def box(self, scan: Scan) -> Box:
        """The part of the oriented scan to segment."""
        if self.settings.crop == "labels" and self.framing != "cropped":
            if self.settings.finder == "windows":
                return best_window(scan, self.settings)
            if self.framing == "whole" or self._is_whole_frame(scan):
                return self._disc_box(scan)
        return crop_box(oriented_shape(scan), self.settings)

    def shown(self, scan: Scan) -> Scan:
        return as_shown(scan, self.settings, self.framing)

    def _is_whole_frame(self, scan: Scan) -> bool:
        if surround_of(scan.array) is not None:
            return True
        # A crop of the training crops' own size may be as wide as a frame that was cut tight.
        if scan.shape == (self.settings.crop_side,) * 2:
            return False
        if (framing := framing_by_scale(scan.array)) != "unsure":
            return framing == "whole"
        # A dim crop with a small bright cup passes for a frame too, but there the network finds the disc's margin.
        return not outlines_an_edge(scan.array, self._marked(scan, whole_box(scan.shape)))

    def _marked(self, scan: Scan, box: Box) -> np.ndarray:
        return self.predict(network_input(scan, box, self.settings))[0].any(axis=0)

    def _disc_box(self, scan: Scan) -> Box:
        """Start tight and widen, until the disc fills the crop as it did in training.

        A network measures a disc well in a crop that is too tight. In one that is too wide it sees a larger disc than
        there is, so that following it closely would widen the crop without end.
        """
        share = self.settings.calibration.share if self.settings.calibration else UNCALIBRATED_SHARE
        centre, diameter = guess_disc(scan.array)
        side = first = diameter / share
        for _ in range(MAX_TRIALS):
            found = self._measure_disc(scan, box_around(centre, side, scan.shape))
            if found is None:
                return box_around(centre, max(side, FALLBACK_SCALE * first), scan.shape)
            centre, diameter = found
            wanted = float(np.clip(diameter / share, SMALLEST_SCALE * first, LARGEST_SCALE * first))
            if 1 / SETTLED_RATIO < wanted / side < SETTLED_RATIO:
                break
            side = wanted
        return box_around(centre, side, scan.shape)

    def _measure_disc(self, scan: Scan, box: Box) -> tuple[np.ndarray, float] | None:
        """The centre and diameter, in the scan's pixels, of what the network finds in the box."""
        found = self._marked(scan, box)
        if not found.any():
            return None
        points = np.argwhere(_central_part(found)) + 0.5
        zoom = box_sides(box) / found.shape
        centre = box_centre(box) + (points.mean(axis=0) - np.array(found.shape) / 2) * zoom
        return centre, 2 * math.sqrt(len(points) * zoom.prod() / math.pi)


def as_shown(scan: Scan, settings: Preprocessing, framing: Framing) -> Scan:
    """The scan as it is searched, and as the network's input is cut from it."""
    return in_black_surround(scan) if settings.finder == "optic-disc" and framing != "cropped" else scan


def _central_part(mask: np.ndarray) -> np.ndarray:
    """The largest connected part, where what lies near the edge counts for little."""
    parts, _ = scipy.ndimage.label(mask)
    weights = np.outer(*(np.hanning(side) ** 2 + 1e-3 for side in mask.shape))
    return parts == np.bincount(parts[mask], weights[mask]).argmax()
