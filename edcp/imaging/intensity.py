"""Scaling intensities to what a network expects."""

import numpy as np

from edcp.preprocessing import Preprocessing


def scale_intensities(images: np.ndarray, reference: np.ndarray, full_scale: float, settings: Preprocessing) -> None:
    """Scale float32 `images` (N, C, *size) in place, by statistics of `reference` over all its channels.

    `full_scale` is the value of white in the file, to which a fixed mean and standard deviation refer.
    """
    if settings.clip_top:
        ceiling = np.float32(np.quantile(reference, 1 - settings.clip_top))
        reference = np.minimum(reference, ceiling)
        np.minimum(images, ceiling, out=images)
    if settings.intensity == "mean-std":
        per_channel = (-1, *[1] * settings.spatial_dims)
        images /= full_scale
        images -= np.array(settings.mean, np.float32).reshape(per_channel)
        images /= np.array(settings.std, np.float32).reshape(per_channel)
    elif settings.intensity == "z-score":
        _shift_and_divide(images, float(reference.mean(dtype=np.float64)), float(reference.std(dtype=np.float64)))
    else:
        lowest, highest = _range(reference, settings)
        _shift_and_divide(images, lowest, highest - lowest)
        if settings.intensity != "min-max":
            np.clip(images, 0, 1, out=images)


def _range(reference: np.ndarray, settings: Preprocessing) -> tuple[float, float]:
    if settings.window:
        return settings.window
    if settings.intensity == "min-max":
        return float(reference.min()), float(reference.max())
    values = reference.ravel(order="K")
    tissue = values[values != 0]
    return 0.0, _percentile(tissue, settings.percentile) if tissue.size else 0.0


def _percentile(values: np.ndarray, percent: float) -> float:
    """NumPy's, several times sooner: it has vector code to partition at one place, and for 32 bits or more."""
    place = (values.size - 1) * (percent / 100)
    values = values.astype(np.result_type(values, np.float32))
    values.partition(int(place))
    upper = values[int(place) :]
    below, above = float(upper[0]), float(upper[1:].min(initial=upper[-1]))
    return below + (above - below) * (place % 1)


def _shift_and_divide(images: np.ndarray, shift: float, spread: float) -> None:
    if shift:
        images -= shift
    if spread > 0:
        images /= spread
