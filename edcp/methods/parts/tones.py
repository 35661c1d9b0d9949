"""Curves for a case's intensities. Each keeps the range of every channel, so it suits any scaling."""

from itertools import pairwise

import torch
from torch import Tensor

STEPS = 8
EMPTY = 0.01  # of the range: air, or the surround of a skull-stripped scan
MOST_VALUES = 2**14


def levels_of(sample: Tensor) -> Tensor:
    """(STEPS + 1, C): each channel's lowest value, even quantiles of what is not empty, and its highest."""
    values = sample.transpose(0, 1).flatten(1)
    low, high = values.aminmax(dim=1, keepdim=True)
    # An odd step does not keep to the same columns of an image whose sides are even.
    values = values[:, :: values.shape[1] // MOST_VALUES | 1].sort().values
    empty = (values <= low + EMPTY * (high - low)).sum(1, keepdim=True)
    shares = torch.arange(1, STEPS, device=sample.device) / STEPS
    places = (empty + shares * (values.shape[1] - empty)).long().clamp(max=values.shape[1] - 1)
    return torch.cat([low, values.gather(1, places), high], 1).T


def with_gamma(images: Tensor, levels: Tensor, gamma: float | Tensor) -> Tensor:
    low, *_, high = _per_channel(levels, images)
    span = (high - low).clamp(min=1e-6)
    return ((images - low) / span).clamp(min=0) ** gamma * span + low


def equalised(images: Tensor, levels: Tensor) -> Tensor:
    """Halfway to an even histogram."""
    knots = _per_channel(levels, images)
    even = knots[0]
    for below, above in pairwise(knots):
        even = even + ((images - below) / (above - below).clamp(min=1e-6)).clamp(0, 1) * (knots[-1] - knots[0]) / STEPS
    return (images + even) / 2


def _per_channel(levels: Tensor, images: Tensor) -> Tensor:
    return levels.reshape(*levels.shape, *[1] * (images.ndim - 2))
