"""Masks whose values were blurred, by smoothing or a lossy format. Blur must never hide a label that is unknown."""

import itertools
from collections.abc import Sequence

import numpy as np

from edcp.datasets.manifests.label_maps import GREY_ENCODINGS
from edcp.errors import InputError
from edcp.imaging.mask_values import COLOUR, describe_value, value_colours

# All in greys of 255, along the channel that differs most.
FLAT, NOISE, DARK, LEAST_CONTRAST, FRINGE = 2, 8, 32, 60, 110
BLUR_WIDTH = 7
SHOWN = 8


class UnknownLabels(InputError):
    def __init__(self, values: np.ndarray, label_map: dict[int, int]) -> None:
        distinct, counts = np.unique(values, return_counts=True)
        self.commonest = sorted(distinct[np.argsort(-counts)[:SHOWN]].tolist())
        shown = ", ".join(map(describe_value, self.commonest)) + (" and more" if len(distinct) > SHOWN else "")
        super().__init__(f"unknown labels {shown} (expected {', '.join(map(describe_value, sorted(label_map)))})")

    def example(self, labels: Sequence[int]) -> str:
        pairs = zip((value for value in self.commonest if value), labels, strict=False)
        return ",".join(["0=0", *(f"{describe_value(value)}={label}" for value, label in pairs)])


def nearest_labels(values: np.ndarray, label_map: dict[int, int]) -> np.ndarray:
    """Each value takes the label of the nearest known one. It is blur only on a slope: a flat patch is a label."""
    distinct, known = np.unique(values), np.array(list(label_map))
    is_unknown = ~np.isin(distinct, known)
    colours, levels = value_colours(distinct), value_colours(known)
    is_fundus = label_map in GREY_ENCODINGS.values() and values.squeeze().ndim == 2 and distinct[-1] < COLOUR
    if colours.min() < 0 or colours.max() > 255 or not (is_fundus or _may_be_blur(colours[is_unknown], levels)):
        raise UnknownLabels(values[np.isin(values, distinct[is_unknown])], label_map)
    from scipy import ndimage

    places = np.searchsorted(distinct, values)
    offsets = colours[:, None] - levels
    labels = np.array(list(label_map.values()), np.uint8)[np.square(offsets).sum(axis=2).argmin(axis=1)][places]
    side = 3 if is_fundus else 5
    window = [1 if axis == np.argmin(values.shape) and values.ndim == 3 else side for axis in range(values.ndim)]
    channels = colours.T.astype(np.uint8)[: 3 if distinct[-1] >= COLOUR else 1]
    flat = np.all([ndimage.morphological_gradient(channel[places], window) <= FLAT for channel in channels], axis=0)
    if (strange := flat & (np.abs(offsets).max(axis=2).min(axis=1) > NOISE)[places]).any():
        raise UnknownLabels(values[strange], label_map)
    if is_fundus and label_map[128] > label_map[255] > 0:
        # The slope from background to rim passes through the cup's grey, and would ring the disc with cup.
        is_steep = ndimage.morphological_gradient(values.astype(np.uint8), size=BLUR_WIDTH) > 160
        false_cup = (labels == label_map[128]) & ~flat & is_steep
        labels[false_cup] = np.where(values[false_cup] < 128, label_map[0], label_map[255])
    return labels


def _may_be_blur(unknown: np.ndarray, levels: np.ndarray) -> bool:
    """Blur gives many values, between known ones that lie far apart. Small numbers alone are labels."""
    pairs = list(itertools.combinations(levels, 2))
    contrast = min((np.abs(one - other).max() for one, other in pairs), default=0)
    if contrast < LEAST_CONTRAST or len(unknown) <= 2 or unknown.max() <= DARK:
        return False
    furthest = np.abs(unknown[:, None] - levels).max(axis=2).min(axis=1).max()
    if furthest <= NOISE:
        return True
    # Where one level lies on the slope between two others, only noise can be undone.
    if any(np.count_nonzero(_off_slope(levels, *pair) < NOISE) > 2 for pair in pairs):
        return bool(furthest < contrast / 3)
    return np.min([_off_slope(unknown, *pair) for pair in pairs], axis=0).max() <= FRINGE


def _off_slope(colours: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """How far each colour is from a mixture of two."""
    step = end - start
    share = np.clip((colours - start) @ step / (step @ step), 0, 1)
    return np.abs(colours - start - share[:, None] * step).max(axis=1)
