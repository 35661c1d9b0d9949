"""The part of a fundus photograph that shows retina: not its surround, and not what was written on it."""

from dataclasses import replace

import numpy as np
import scipy  # loads ndimage on first use

from edcp.imaging.geometry import resize
from edcp.imaging.scan import Scan

SIDE = 384
# Shares of the brightness of the middle. The corners of real frames are under 0.1, and of dim crops over 0.35.
BLACK_SHARE, SURROUND_TOLERANCE = 0.25, 0.06
BLANK_TOLERANCE = 0.01
# How much a stroke of writing stands out, and how bright a label is, in shares of the retina's brightness.
STROKE_CONTRAST, LABEL_BRIGHTNESS = 0.6, 1.5


def surround_of(picture: np.ndarray) -> np.ndarray | None:
    """The colour round a camera's field, if three corners have it. A crop near the field's edge has two at most."""
    step = max(1, max(picture.shape) // 128)
    colours = np.atleast_3d(picture[::step, ::step]).astype(np.float32)
    rows, columns = np.maximum(1, np.array(colours.shape[:2]) // 14)
    corners = np.stack([colours[::down, ::across][:rows, :columns] for down in (1, -1) for across in (1, -1)])
    colour = np.median(corners, axis=(0, 1, 2))
    middle = _middle(colours, colour)
    if _corners_in(colour, corners, middle) >= 3:
        return colour
    # A screenshot has a panel or a bar over one side of the camera's black.
    dark, *_, light = sorted(np.median(corners, axis=(1, 2)), key=np.mean)
    is_pair = dark.mean() < BLACK_SHARE * np.median(middle.mean(axis=-1)) < light.mean() and _is_no_retina(
        light, middle
    )
    return dark if is_pair and _corners_in(dark, corners, middle) == _corners_in(light, corners, middle) == 2 else None


def _middle(colours: np.ndarray, corner: np.ndarray) -> np.ndarray:
    """The pixels of the middle rows; or, where those are mostly blank, as on a page, all that are not."""
    pixels = colours.reshape(-1, len(corner))
    middle = slice(len(pixels) // 4, len(pixels) * 3 // 4 + 1)
    differs = np.abs(pixels - corner).mean(axis=-1) > BLANK_TOLERANCE * pixels.max()
    is_blank = differs[middle].mean() < 0.6 and np.ptp(corner) < SURROUND_TOLERANCE * pixels.max()
    return pixels[differs] if is_blank and differs.any() else pixels[middle]


def _corners_in(colour: np.ndarray, corners: np.ndarray, middle: np.ndarray) -> int:
    """How many have this colour, if it may be a surround's. Any of them may carry writing."""
    lit = np.median(middle.mean(axis=-1))
    # A camera's black and scanned paper have noise. Paint that could pass for retina must have none.
    if colour.mean() < BLACK_SHARE * lit:
        tolerance = SURROUND_TOLERANCE * lit
    elif _is_no_retina(colour, middle):
        tolerance = SURROUND_TOLERANCE * max(lit, colour.mean()) / 2
    elif colour.mean() > lit:
        tolerance = SURROUND_TOLERANCE * lit / 3
    else:
        return 0
    return int(np.sum((np.abs(corners - colour).mean(axis=-1) < tolerance).mean(axis=(1, 2)) > 0.5))


def _is_no_retina(colour: np.ndarray, middle: np.ndarray) -> bool:
    """It has no hue, or is green or blue beside a red retina."""
    if len(colour) == 1:
        return False
    retina = np.median(middle, axis=0)
    is_grey = np.ptp(colour) < SURROUND_TOLERANCE * max(retina.mean(), colour.mean())
    return bool(is_grey or (retina.argmax() == 0 and colour[0] < colour.max() / 2))


def thumbnail(picture: np.ndarray, side: int) -> np.ndarray:
    """Float32 (height, width, channels)."""
    step = max(1, max(picture.shape) // (2 * side))
    shape = [max(1, round(length * side / max(picture.shape))) for length in picture.shape[:2]]
    planes = np.moveaxis(np.atleast_3d(picture[::step, ::step]), -1, 0)
    return np.stack([resize(plane, shape) for plane in planes], axis=-1)


def red_and_green(colours: np.ndarray) -> np.ndarray:
    """Red shows the disc and green the vessels; blue is mostly noise."""
    return colours[..., :2].mean(axis=-1)


def green(colours: np.ndarray) -> np.ndarray:
    return colours[..., colours.shape[-1] // 2]


def field_of(colours: np.ndarray, surround: np.ndarray | None) -> np.ndarray:
    """The largest thick patch that differs from the surround, which leaves out writing and labels beside it."""
    if surround is None:
        return np.ones(colours.shape[:2], bool)
    difference = np.abs(colours - surround).mean(axis=-1)
    lit = difference > 0.15 * np.percentile(difference, 75)
    lit = scipy.ndimage.binary_fill_holes(lit & ~_labels(colours, lit))
    parts, count = scipy.ndimage.label(scipy.ndimage.grey_opening(lit, max(lit.shape) // 16))
    return parts == 1 + np.bincount(parts.ravel())[1:].argmax() if count else lit


def writing_on(colours: np.ndarray, field: np.ndarray) -> np.ndarray:
    """Thin strokes of any colour that are far brighter than their ground, the gaps between them, and labels."""
    width = max(3, max(field.shape) // 48)
    grey = colours.mean(axis=-1)
    beneath = scipy.ndimage.grey_opening(grey, width)
    level = np.maximum(beneath, np.median(grey[field]) if field.any() else 0)
    return scipy.ndimage.maximum_filter((grey - beneath > STROKE_CONTRAST * level) | _labels(colours, field), width)


def _labels(colours: np.ndarray, field: np.ndarray) -> np.ndarray:
    """Bright patches with neither hue nor grain, and their edges."""
    planes = np.moveaxis(colours, -1, 0).copy()
    highest = scipy.ndimage.maximum_filter(planes.max(axis=0), 3)
    lowest = scipy.ndimage.minimum_filter(planes.min(axis=0), 3)
    level = np.median(planes.mean(axis=0)[field]) if field.any() else 0
    return scipy.ndimage.maximum_filter((lowest > 0.98 * highest) & (lowest > LABEL_BRIGHTNESS * level), 5)


def in_black_surround(scan: Scan) -> Scan:
    """The frame as a camera gives it, so that a crop that reaches past the field shows the network nothing bright."""
    if (surround := surround_of(scan.array)) is None:
        return scan
    colours = thumbnail(scan.array, SIDE // 2)
    field = field_of(colours, surround)
    beyond = colours.mean(axis=-1)[~scipy.ndimage.maximum_filter(field, 5)]
    if not field.any() or beyond.max(initial=0) < 2 * BLACK_SHARE * np.median(colours.mean(axis=-1)[field]):
        return scan
    kept = resize(scipy.ndimage.minimum_filter(field, 3), scan.shape) > 0.5
    return replace(scan, array=scan.array * (kept[..., None] if scan.array.ndim > 2 else kept))
