"""Which part of a scan to show."""

import numpy as np

from edcp.imaging.geometry import Box, bounding_box, box_around, whole_box
from edcp.imaging.masks import covered
from edcp.tasks import Task

# Specks far from the structure must not spoil the close view, so it leaves this share of a region off each side.
STRAY_SHARE, MARGIN, FEWEST_PIXELS = 0.025, 1.65, 48


def framed(layers: dict[str, np.ndarray], task: Task, pixel: np.ndarray) -> tuple[Box, Box]:
    """Two boxes of the planes: one that holds every outline, and within it a square round the structure."""
    shape = layers["mask"].shape[1:]
    outlined = bounding_box(np.any([labels.any(axis=0) for labels in layers.values()], axis=0))
    if outlined is None:
        return whole_box(shape), whole_box(shape)
    judged = [labels for name, labels in layers.items() if name != "unadapted" and labels.any()] or layers.values()
    regions = (covered(labels[:, *outlined], members) for labels in judged for members in task.regions.values())
    bulks = np.array([_bulk(region) for region in regions if region.any()]) + [[part.start] for part in outlined]
    low, high = bulks[..., 0].min(axis=0), bulks[..., 1].max(axis=0) + 1
    side = max(MARGIN * ((high - low) * pixel).max(), FEWEST_PIXELS * pixel.min())
    close = box_around((low + high) / 2, side / pixel, shape)
    ends = zip(outlined, close, strict=True)
    return tuple(slice(min(one.start, other.start), max(one.stop, other.stop)) for one, other in ends), close


def _bulk(region: np.ndarray) -> list[np.ndarray]:
    """The first and last row, and column, of nearly all of it."""
    totals = (np.count_nonzero(region, axis=(0, other)).cumsum() for other in (2, 1))
    return [np.searchsorted(total, total[-1] * np.array([STRAY_SHARE, 1 - STRAY_SHARE])) for total in totals]
