"""Whether what a network marked is an optic disc. Trained on discs alone, it marks one in any picture."""

import math

import numpy as np
import scipy  # loads ndimage on first use

from edcp.imaging.geometry import bounding_box, box_centre, box_sides
from edcp.segmenting.field import green, red_and_green, thumbnail

# Distances are in radii of the marked disc, which is scaled to RADIUS pixels; no vessel is then VESSEL_WIDTH wide.
RADIUS, VESSEL_WIDTH = 24, 7
CORE, INSIDE, OUTSIDE, REACH = 0.6, 0.8, 1.15, 1.7
SECTORS = 8
MIN_VESSEL_DEPTH = 0.02
MIN_RETINA, MIN_RETINA_SHARE = 0.15, 0.45
# With vessels that run as a disc's usually do, it must be this much brighter; with fewer running outward, far more.
USUAL_OUTWARD_SHARE, MIN_CONTRAST, OUTWARD_WEIGHT = 0.7, 0.15, 3


def shows_disc(picture: np.ndarray, marked: np.ndarray) -> bool:
    """A disc is brighter than the retina on nearly every side, and vessels cross it and run outward from it."""
    if (extent := bounding_box(marked)) is None:
        return False
    parts, _ = scipy.ndimage.label(marked[extent])
    largest = parts == 1 + np.bincount(parts.ravel())[1:].argmax()
    radius = math.sqrt(np.count_nonzero(largest) / math.pi)
    centre = box_centre(extent) - box_sides(extent) / 2 + np.argwhere(largest).mean(axis=0) + 0.5
    box = tuple(slice(max(0, int(middle - REACH * radius)), int(middle + REACH * radius) + 1) for middle in centre)
    near = picture[box]
    colours = thumbnail(near, round(max(near.shape[:2]) * RADIUS / radius))
    if min(colours.shape[:2]) < RADIUS:
        return False
    colours /= max(float(colours.max()), 1e-6)
    axes = zip(colours.shape, near.shape, box, centre, strict=False)
    offsets = [((np.arange(new) + 0.5) * old / new + part.start - middle) / radius for new, old, part, middle in axes]
    down, across = np.meshgrid(*offsets, indexing="ij")
    distance = np.hypot(down, across)

    without_vessels = scipy.ndimage.grey_closing(green(colours), VESSEL_WIDTH)
    vessels = (without_vessels - green(colours)) / np.maximum(without_vessels, 1 / 255)
    if vessels[distance < CORE].mean() < MIN_VESSEL_DEPTH:
        return False
    grey = scipy.ndimage.grey_closing(red_and_green(colours), VESSEL_WIDTH)
    lit = scipy.ndimage.minimum_filter(grey, VESSEL_WIDTH + 2) > 0.2 * grey[distance < INSIDE].mean()
    # Writing on black is bright and crossed by dark lines too, but no retina lies round it.
    around = grey[(distance > OUTSIDE) & (distance < REACH)]
    if around.size and np.mean(around > MIN_RETINA * grey[distance < INSIDE].mean()) < MIN_RETINA_SHARE:
        return False
    outward = _outward_share(vessels, down, across, lit & (distance > CORE) & (distance < REACH))
    contrast = _contrast(grey, distance, np.arctan2(down, across))
    return contrast > MIN_CONTRAST * math.exp(OUTWARD_WEIGHT * (USUAL_OUTWARD_SHARE - outward))


def _outward_share(vessels: np.ndarray, down: np.ndarray, across: np.ndarray, where: np.ndarray) -> float:
    """1 if every vessel points at the centre, and a half if they run anyhow."""
    slope_down, slope_across = np.gradient(scipy.ndimage.gaussian_filter(vessels, 0.7))
    sideways = (slope_across * down - slope_down * across)[where] / np.hypot(down, across)[where]
    return float(np.sum(sideways**2) / (np.sum((slope_down**2 + slope_across**2)[where]) + 1e-12))


def _contrast(grey: np.ndarray, distance: np.ndarray, angle: np.ndarray) -> float:
    """How much brighter the inside is than the outside, on one of the weakest sides."""
    sectors = np.floor(angle / (2 * math.pi) * SECTORS) % SECTORS
    rings = (distance > CORE / 2) & (distance < INSIDE), (distance > OUTSIDE) & (distance < REACH)
    sides = ([grey[ring & (sectors == sector)] for ring in rings] for sector in range(SECTORS))
    ratios = [inner.mean() / max(np.median(outer), 1 / 255) for inner, outer in sides if inner.size and outer.size]
    return float(np.quantile(ratios, 0.2)) - 1 if ratios else 0.0
