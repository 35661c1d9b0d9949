"""A first guess at where the optic disc is in a fundus photograph, and whether that is a crop round it already."""

import math
from typing import Literal

import numpy as np
import scipy  # loads ndimage on first use

from edcp.imaging.geometry import bounding_box, box_sides, resize, whole_box
from edcp.segmenting.field import SIDE, field_of, green, red_and_green, surround_of, thumbnail, writing_on

# The disc's diameter over that of the lit field: a usual one, and a small one as a wide-angle camera shows it.
USUAL_DIAMETER, SMALL_DIAMETER = 0.18, 0.13
SCALE_SIDE, BLURS = 96, (0.055, 0.1, 0.18, 0.32)
# Fitted to tell real crops from real frames that were cut to a square, with the doubt in favour of a crop.
BROAD, BREADTH_WEIGHT, FINE, WIDELY_BRIGHT, EDGE = 1.35, 2.2, 6.0, 0.36, 1.22


def guess_disc(picture: np.ndarray) -> tuple[np.ndarray, float]:
    """The centre (row, column) and the diameter of a small disc, in pixels.

    The disc is both brighter than its surroundings and crossed by thick vessels. Glare and exudates have no vessels.
    """
    colours, surround = thumbnail(picture, SIDE), surround_of(picture)
    field = field_of(colours, surround)
    shape = [max(1, side // 2) for side in field.shape]
    # With no surround, the picture was cut from the field, whose diameter is then at least its diagonal.
    sides = box_sides(bounding_box(field) or whole_box(field.shape)) / 2
    width = np.hypot(*sides) if surround is None else sides.max()
    diameter = USUAL_DIAMETER * width
    # Glare is common at the rim.
    retina = scipy.ndimage.binary_erosion(resize(field & ~writing_on(colours, field), shape) > 0.99, iterations=3)

    def local_mean(values: np.ndarray, share: float) -> np.ndarray:
        blurred, weight = (
            scipy.ndimage.gaussian_filter(part, share * diameter) for part in (values * retina, retina * 1.0)
        )
        return blurred / np.maximum(weight, 1e-3)

    grey = resize(red_and_green(colours), shape)
    grey = np.where(retina, grey, local_mean(grey, 0.3)) / max(float(grey.max()), 1e-6)
    without_vessels = scipy.ndimage.grey_closing(grey, max(3, round(diameter / 5)))
    brightness = local_mean(without_vessels, 0.2) - local_mean(without_vessels, 0.7)
    vessels = local_mean(without_vessels - grey, 0.3)
    evidence = np.maximum(brightness, 0) * (vessels + 0.25 * vessels.mean() + 1e-6) * retina
    zoom = np.array(picture.shape[:2]) / shape
    centre = np.array(np.unravel_index(evidence.argmax(), shape)) + 0.5
    return centre * zoom, float(SMALL_DIAMETER * width * zoom.mean())


def framing_by_scale(picture: np.ndarray) -> Literal["whole", "cropped", "unsure"]:
    """A frame whose surround was cut away shows the disc and its vessels at half the scale of a crop."""
    if min(picture.shape[:2]) < 2 * SCALE_SIDE:  # too small to be cropped further
        return "cropped"
    colours = thumbnail(picture, SCALE_SIDE)
    breadth = _breadth(resize(red_and_green(colours), [max(1, side // 2) for side in colours.shape[:2]]))
    if breadth >= BROAD or (coarse := breadth**BREADTH_WEIGHT) >= FINE * (fineness := _fineness(green(colours))):
        return "cropped"
    if coarse < FINE / 2 * fineness:
        return "whole"
    return "unsure" if _bright_share(colours[..., 0]) < WIDELY_BRIGHT else "cropped"


def outlines_an_edge(picture: np.ndarray, marked: np.ndarray) -> bool:
    """Whether red falls off across the outline of `marked`, which spans the picture, as it does at a disc's margin."""
    red = scipy.ndimage.grey_closing(resize(np.atleast_3d(picture)[..., 0], marked.shape), max(3, len(marked) // 18))
    depth = scipy.ndimage.distance_transform_edt(marked) - scipy.ndimage.distance_transform_edt(~marked)
    inner, outer = (red[np.abs(depth - side * 0.15 * depth.max()) < 0.1 * depth.max()] for side in (1, -1))
    return bool(inner.size and outer.size and np.median(inner) > EDGE * np.median(outer))


def _bright_share(red: np.ndarray) -> float:
    without_vessels = scipy.ndimage.grey_closing(red, 7)
    retina, disc = np.quantile(without_vessels, [0.25, 0.99])
    return float(np.mean(without_vessels > retina + 0.4 * (disc - retina)))


def _breadth(grey: np.ndarray) -> float:
    """The contrast of the strongest broad bright spot, over that of the strongest small one."""
    without_vessels = scipy.ndimage.grey_closing(grey, 3)
    blurred = [
        scipy.ndimage.gaussian_filter(without_vessels, share * max(grey.shape), mode="nearest") for share in BLURS
    ]
    small, broad = (float((blurred[place] - blurred[place + 1]).max()) for place in (0, 2))
    return max(broad, 0) / small if small > 0 else math.inf


def _fineness(grey: np.ndarray) -> float:
    """The share of the vessels' darkness that lies in thin ones."""
    smooth = scipy.ndimage.gaussian_filter(grey, 0.6)
    thin, every = (float(np.sum((scipy.ndimage.grey_closing(smooth, width) - smooth) ** 2)) for width in (3, 9))
    return thin / every if every else 0.0
