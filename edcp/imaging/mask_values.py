"""One whole number for each pixel of a mask, from layers, palettes, colours and scale factors."""

from dataclasses import replace

import numpy as np

from edcp.imaging.scan import Scan
from edcp.imaging.values import is_one_colour, split_alpha

# Sets a colour apart from any label. Greys stay the numbers 0 to 255.
COLOUR = 1 << 24
LABEL_TOLERANCE = 0.01
CHROMA_NOISE = 8


def whole_numbers(mask: Scan) -> Scan:
    values = mask.array
    if values.shape != mask.shape:
        if mask.is_volume and (1 not in mask.shape or values.shape[3] not in (3, 4)):
            raise ValueError(f"a mask needs one label for each voxel, not {values.shape[3]} channels; merge them")
        sides = [side for side in mask.shape if side > 1] if mask.is_volume else mask.shape
        values = _one_channel(_visible(values.reshape(sides[0], -1, values.shape[-1]))).reshape(mask.shape)
    return replace(mask, array=_rounded(values) if values.dtype.kind == "f" else values)


def colour_values(colours: np.ndarray) -> np.ndarray:
    """One number for each colour (..., 3)."""
    red, green, blue = np.moveaxis(colours.astype(np.int32), -1, 0)
    return np.where((red == green) & (green == blue), red, COLOUR | red << 16 | green << 8 | blue)


def value_colours(values: np.ndarray) -> np.ndarray:
    """The inverse of `colour_values`."""
    values = values.astype(np.int64)[..., None]
    return np.where(values >= COLOUR, values >> [16, 8, 0] & 255, values)


def describe_value(value: int) -> str:
    return f"#{value - COLOUR:06x}" if COLOUR <= value < 2 * COLOUR else str(value)


def border(plane: np.ndarray) -> np.ndarray:
    return np.concatenate([plane[0], plane[-1], plane[:, 0], plane[:, -1]])


def scaled_labels(stored: np.ndarray, slope: float, intercept: float) -> np.ndarray:
    """Labels from a file with a scale factor, which either squeezed them into the type or came with a scan's header."""
    levels = np.unique(stored).astype(float)
    scaled = levels * slope + intercept
    whole = np.rint(scaled)
    fills_type = stored.dtype.kind in "iu" and levels[-1] >= np.iinfo(stored.dtype).max - 1
    tolerance = LABEL_TOLERANCE + (abs(slope) / 2 if fills_type else 0)
    are_labels = np.abs(whole - scaled).max() <= tolerance and len(set(whole)) == len(levels)
    if not are_labels or (levels[0] == 0 and 0 not in whole and not fills_type):
        return stored
    return whole.astype(np.int32)[np.searchsorted(levels, stored)]


def _visible(pixels: np.ndarray) -> np.ndarray:
    """What was painted on a transparent layer, whatever colour the rest of the layer hides."""
    colours, alpha = split_alpha(pixels)
    if alpha is None:
        return colours
    if is_one_colour(colours):
        return alpha[..., None]
    if np.mean(border(alpha) == 0) < 0.5:
        return colours
    painted = colours[alpha > 0]
    if is_one_colour(painted):
        return colours * (alpha > alpha.max() / 2)[..., None] if painted.any() else alpha[..., None]
    # Black that was painted must stay apart from the background.
    return np.where(alpha[..., None] > 0, colours, 0 if painted.any(axis=1).all() else 255).astype(colours.dtype)


def _one_channel(colours: np.ndarray) -> np.ndarray:
    first, *others = np.moveaxis(colours, -1, 0)
    if all(np.array_equal(first, other) for other in others):
        return np.ascontiguousarray(first)
    if colours.dtype != np.uint8:
        raise ValueError("a mask in colour needs 8 bits a channel")
    # A lossy format tints greys slightly. Dark colours can be labels in one channel.
    if first.max() > 127 and max(np.abs(first.astype(np.int16) - other).max() for other in others) <= CHROMA_NOISE:
        return np.ascontiguousarray(others[0])
    return colour_values(colours)


def _rounded(values: np.ndarray) -> np.ndarray:
    """NaN is no label. Fractions from 0 to 1 are greys, as are those that reach 255: an encoding can then cut them."""
    if not np.isfinite(values).all():
        if np.isinf(values).any():
            raise ValueError("the mask holds non-finite values (infinity)")
        values = np.nan_to_num(values)
    labels, highest = np.rint(values), values.max()
    if np.abs(labels - values).max() <= LABEL_TOLERANCE * min(highest if highest > 1e-3 else 1, 1):
        return labels.astype(np.int32)
    if values.min() > -0.25 and highest < 1.25:
        labels = np.rint(values * 255)
    elif not 224 < highest < 320:
        raise ValueError("a mask needs whole-number labels; resample labels by nearest neighbour")
    return labels.clip(0, 255).astype(np.uint8)
