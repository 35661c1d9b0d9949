"""A few numbers for a region's form. A profile stores its traits, so a change to them needs its next version."""

import math

import numpy as np
import scipy  # loads ndimage on first use

from edcp.quality.scene import Scene

TRAITS = ("place", "place", "size", "size", "shape", "shape", "edge", "brightness", "texture")
PLACE = slice(2)
# The centre is measured in fifths of the frame, so that one tolerance serves all traits.
PLACE_UNITS = 5
SMOOTHING = 7


class Form:
    """A mask (planes, H, W) on the coarse grid, which is not empty."""

    def __init__(self, mask: np.ndarray) -> None:
        seen = np.logical_or.reduce(mask)
        spans = [np.flatnonzero(each) for each in (mask.any((1, 2)), seen.any(1), seen.any(0))]
        margins = zip(spans, (0, SMOOTHING // 2, SMOOTHING // 2), strict=True)
        self._box = tuple(slice(max(0, span[0] - margin), span[-1] + 1 + margin) for span, margin in margins)
        self._frame, self._mask = mask.shape, mask[self._box]
        self._count = np.count_nonzero(self._mask)

    def fragility(self) -> float:
        """How much of it changes when each plane is smoothed: specks, holes, thin parts and ragged edges."""
        smoothed = scipy.ndimage.uniform_filter(self._mask, (1, SMOOTHING, SMOOTHING), np.float32) > 0.5
        return np.count_nonzero(smoothed != self._mask) / self._count

    def traits(self, scene: Scene) -> np.ndarray:
        """In the order of TRAITS: its centre and spread on two axes, how filled and how long in outline it is for its
        area, the image's slope across that outline, and the image's mean and deviation inside.
        """
        mask, grey = self._mask, scene.grey[self._box]
        (down, height), (across, width) = self._along(1), self._along(2)
        areas, inside = mask.sum((1, 2)), grey[mask]
        slopes = np.concatenate([np.abs(np.diff(grey, axis=axis)[np.diff(mask, axis=axis)]) for axis in (1, 2)])
        outline = len(slopes) + 1
        fill = (areas @ areas) / self._count / math.prod(self._frame[1:]) / (height * width)
        edge = (slopes.sum() / outline + 1e-3) / (scene.step + 1e-3)
        ratios = np.log([height, width, fill, outline / (4 * np.sqrt(areas).sum()), edge])
        return np.array(
            [PLACE_UNITS * down, PLACE_UNITS * across, *ratios, inside.mean(), math.log(inside.std() + 0.05)]
        )

    def _along(self, axis: int) -> tuple[float, float]:
        """The centre and the spread, as shares of the frame."""
        weights = self._mask.sum((0, 3 - axis)) / self._count
        places = (np.arange(len(weights)) + self._box[axis].start + 0.5) / self._frame[axis]
        centre = float(weights @ places)
        return centre, math.sqrt(weights @ (places - centre) ** 2) + 0.02
