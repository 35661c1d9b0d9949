"""Finding a structure with no labels: the window of the scan that looks most like the mean training crop.

The network cannot be asked. Trained on centred crops, it sees the structure in the middle of any window.
"""

import math

import numpy as np

from edcp.imaging.geometry import Box, box_around, oriented_shape, oriented_spacing, resize, whole_box
from edcp.imaging.preprocess import network_input
from edcp.imaging.scan import Scan
from edcp.preprocessing import TEMPLATE_SIDE, Preprocessing

SCALES_OF_A_KNOWN_SIZE = 0.85, 1.0, 1.18
SCALES_OF_THE_WHOLE = 0.8, 0.64, 0.5, 0.4, 0.32, 0.25
MAX_POSITIONS = 4_000_000
# Keeps noise in an all but flat window from passing for a match.
VARIANCE_FLOOR = 0.01


def best_window(scan: Scan, settings: Preprocessing) -> Box:
    """The whole scan competes too, so one that is a crop already stays as it is."""
    shape = oriented_shape(scan)
    if settings.calibration is None or settings.calibration.template is None:
        return whole_box(shape)
    template = np.reshape(settings.calibration.template, [TEMPLATE_SIDE] * len(shape))
    sizes = [np.array(shape), *(np.clip(sides, 1, shape) for sides in _window_sizes(scan, settings))]
    grids = [np.rint(TEMPLATE_SIDE * np.array(shape) / sides).astype(int).tolist() for sides in sizes]
    finest = max(grids, key=math.prod)
    if math.prod(finest) > MAX_POSITIONS:
        raise ValueError("the scan is far too large for this model's crops; check the spacing, or crop the scan")
    overview = settings.model_copy(update={"size": finest, "layout": "picture" if len(shape) == 2 else "volume"})
    grey = network_input(scan, whole_box(shape), overview)[0].mean(axis=0)
    scores = [correlations(resize(grey, grid), template) for grid in grids]
    best = int(np.argmax([score.max() for score in scores]))
    corner = np.array(np.unravel_index(scores[best].argmax(), scores[best].shape))
    return box_around((corner + TEMPLATE_SIDE / 2) * shape / grids[best], sizes[best], shape)


def correlations(image: np.ndarray, template: np.ndarray) -> np.ndarray:
    """Pearson's correlation of the template with the window at each position."""
    from scipy.signal import correlate

    image = image.astype(float) - image.mean()
    flat = np.full(template.shape, 1 / template.size)
    variance = correlate(image**2, flat, "valid", "fft") - correlate(image, flat, "valid", "fft") ** 2
    covariance = correlate(image, (template - template.mean()) * flat, "valid", "fft")
    return covariance / np.sqrt(np.maximum(variance, VARIANCE_FLOOR * image.var()) * template.var() + 1e-12)


def _window_sizes(scan: Scan, settings: Preprocessing) -> list[np.ndarray]:
    shape, spacing = np.array(oriented_shape(scan)), oriented_spacing(scan)
    if spacing is not None and settings.calibration and settings.calibration.millimetres:
        return [scale * (settings.calibration.millimetres / spacing) for scale in SCALES_OF_A_KNOWN_SIZE]
    if settings.crop_side:
        return [np.full(len(shape), scale * settings.crop_side) for scale in SCALES_OF_A_KNOWN_SIZE]
    return [np.full(len(shape), scale * shape.max()) for scale in SCALES_OF_THE_WHOLE]
