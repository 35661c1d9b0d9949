"""Scaling intensities to what a network expects."""

import numpy as np

from edcp.preprocessing import Preprocessing

BACKGROUND_SHARE = 0.02
BACKGROUND_SAMPLE = 4096


def scale_intensities(images: np.ndarray, reference: np.ndarray, whites: list[float], settings: Preprocessing) -> None:
    """Scale float32 `images` (C, *size) in place, by statistics of `reference`, whose first axis is its channels too.

    `whites` has the value of white in each channel, to which a fixed mean and standard deviation refer.
    """
    if settings.scales_each_channel and len(images) == len(reference):
        for image, own in zip(images, reference, strict=True):
            _scale(image, own, settings)
    else:
        _scale(images, reference, settings)
    if settings.mean and settings.std:
        for image, white, mean, std in zip(images, whites, settings.mean, settings.std, strict=True):
            image /= white
            _shift_and_divide(image, mean, std)


def _scale(images: np.ndarray, reference: np.ndarray, settings: Preprocessing) -> None:
    if settings.clip_top:
        ceiling = np.float32(np.quantile(reference, 1 - settings.clip_top))
        reference = np.minimum(reference, ceiling)
        np.minimum(images, ceiling, out=images)
    if settings.nonzero:
        if (tissue := _other_than(0, reference)).size:
            inside = images != 0
            _standardise(images, tissue)
            images *= inside
    elif settings.intensity == "z-score":
        _standardise(images, reference)
    elif settings.intensity != "mean-std":
        lowest, highest = _range(reference, settings)
        _shift_and_divide(images, lowest, highest - lowest)
        if settings.intensity != "min-max":
            np.clip(images, 0, 1, out=images)


def _standardise(images: np.ndarray, reference: np.ndarray) -> None:
    _shift_and_divide(images, float(reference.mean(dtype=np.float64)), float(reference.std(dtype=np.float64)))


def _range(reference: np.ndarray, settings: Preprocessing) -> tuple[float, float]:
    if settings.window:
        return settings.window
    if settings.intensity == "min-max":
        return float(reference.min()), float(reference.max())
    background = 0 if settings.from_zero else _background(reference)
    tissue = _other_than(background, reference)
    return float(background), _percentile(tissue, settings.percentile) if tissue.size else float(background)


def _background(reference: np.ndarray) -> float:
    """The lowest value that fills a part of the scan, as round a stripped brain; or else the lowest of all."""
    # Sampled by place and not in memory's order, which depends on the file.
    step = max(1, int((reference.size / BACKGROUND_SAMPLE) ** (1 / reference.ndim)))
    sample = reference[(slice(None, None, step),) * reference.ndim]
    values, counts = np.unique(sample[sample <= np.median(sample)], return_counts=True)
    filling = values[(counts > max(1, BACKGROUND_SHARE * sample.size)) & (values < sample.max())]
    return filling[0] if filling.size else reference.min()


def _other_than(background: float, reference: np.ndarray) -> np.ndarray:
    values = reference.ravel(order="K")
    return values[values != background]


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
