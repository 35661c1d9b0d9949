"""Telling a whole fundus photograph from a crop, and a first guess at where its optic disc is."""

import numpy as np
import scipy  # loads ndimage only if a frame has to be searched

from edcp.imaging.geometry import bounding_box, box_sides, resize, whole_box

THUMBNAIL_SIDE = 192
# The disc's diameter over that of the lit field: a usual one, and a small one as a wide-angle camera shows it.
USUAL_DIAMETER, SMALL_DIAMETER = 0.18, 0.13
# Shares of the brightness of the middle. The corners of real frames are under 0.1, and of dim crops over 0.35.
BLACK_SHARE, SURROUND_TOLERANCE = 0.25, 0.06


def is_whole_frame(picture: np.ndarray) -> bool:
    """A camera's round field leaves the corners black. A crop near its edge has two such corners at most."""
    step = max(1, max(picture.shape) // THUMBNAIL_SIDE)
    grey = np.atleast_3d(picture[::step, ::step]).mean(axis=-1, dtype=np.float32)
    rows, columns = np.maximum(1, np.array(grey.shape) // 25)
    corners = [grey[::down, ::across][:rows, :columns] for down in (1, -1) for across in (1, -1)]
    levels = sorted(float(np.median(corner)) for corner in corners)
    lit = np.median(grey[len(grey) // 4 : len(grey) * 3 // 4 + 1])
    # Three corners are enough: one may carry a label.
    return bool(levels[2] < BLACK_SHARE * lit and levels[2] - levels[0] < SURROUND_TOLERANCE * lit)


def guess_disc(picture: np.ndarray) -> tuple[np.ndarray, float]:
    """The centre (row, column) and the diameter of a small disc, in pixels.

    The disc is both brighter than its surroundings and crossed by thick vessels. Glare and exudates have no vessels.
    """
    grey = _thumbnail(picture)
    field = _field(grey)
    width = box_sides(bounding_box(field) or whole_box(grey.shape)).max()
    diameter = USUAL_DIAMETER * width

    def local_mean(values: np.ndarray, share: float) -> np.ndarray:
        blurred, weight = (
            scipy.ndimage.gaussian_filter(part, share * diameter) for part in (values * field, field * 1.0)
        )
        return blurred / np.maximum(weight, 1e-3)

    without_vessels = scipy.ndimage.grey_closing(grey, max(3, round(diameter / 5)))
    brightness = local_mean(without_vessels, 0.2) - local_mean(without_vessels, 0.7)
    vessels = local_mean(without_vessels - grey, 0.3)
    evidence = np.maximum(brightness, 0) * (vessels + 0.25 * vessels.mean() + 1e-6) * field
    zoom = np.array(picture.shape[:2]) / grey.shape
    centre = np.array(np.unravel_index(evidence.argmax(), grey.shape)) + 0.5
    return centre * zoom, float(SMALL_DIAMETER * width * zoom.mean())


def _thumbnail(picture: np.ndarray) -> np.ndarray:
    """Red shows the disc and green the vessels; blue is mostly noise."""
    step = max(1, max(picture.shape) // (3 * THUMBNAIL_SIDE))
    grey = np.atleast_3d(picture[::step, ::step])[..., :2].mean(axis=-1, dtype=np.float32)
    small = resize(grey, [max(1, round(side * THUMBNAIL_SIDE / max(grey.shape))) for side in grey.shape])
    return small / max(float(small.max()), 1e-6)


def _field(grey: np.ndarray) -> np.ndarray:
    """The lit part, without its rim, where glare is common."""
    darkest = grey.min()
    lit = grey > darkest + 0.15 * (np.percentile(grey, 75) - darkest)
    return scipy.ndimage.binary_erosion(scipy.ndimage.binary_fill_holes(lit), iterations=3)
