"""Running a model's tail a band of rows at a time, so that on a CPU its maps, the model's largest, never exist whole.

They would take half of a pass's memory, and glibc would map and zero each of them anew in every pass.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from itertools import pairwise

import torch
from torch import Tensor

from edcp.adaptation.statistics import Enough, Mixed, Moments, Norm, Rule, moments, running, side_by_side
from edcp.backends.slabs import Index, piecewise
from edcp.backends.tail import Halves

# Bytes of the tail's largest input in one band. A band with gradients keeps all its maps, and so is smaller.
BAND, BAND_WITH_GRADIENTS = 2**21, 2**20


def in_bands(tail: Callable[..., Tensor], *maps: Tensor) -> Tensor:
    """`tail(*maps)`, with no gradient."""
    axis = 0 if len(maps[0]) > 1 else 2
    bands = _bands(maps, axis, BAND)
    if len(bands) == 1:
        return tail(*maps)
    return torch.cat([in_bands(tail, *map(Tensor.__getitem__, maps, band)) for band in bands], axis)


def visit_in_bands(
    halves: Halves, mixed: Mixed, following: Callable[[Rule], AbstractContextManager[object]], *maps: Tensor
) -> Tensor:
    """End a visit by noting the tail's moments in `mixed`, with gradients. Its layers keep their running statistics."""
    bands = _bands(maps, 2, BAND_WITH_GRADIENTS)
    if len(bands) == 1:
        return halves.tail(*maps)

    def measure(_: int, *parts: Tensor) -> Tensor:
        seen: list[Moments] = []

        # Not `Mixed.until`: it takes a map of one pixel to have no statistics, and a band may be that small.
        def rule(layer: Norm, x: Tensor) -> Tensor:
            seen.append(moments(x))
            if layer is halves.layers[-1]:
                raise Enough
            return running(layer, x)

        with suppress(Enough), following(rule):
            halves.tail(*parts)
        return side_by_side(seen)

    widths = [len(layer.running_mean) for layer in halves.layers]
    found = piecewise(measure, (len(bands), 2, sum(widths)), torch.float32, list(enumerate(bands)), *maps)
    mean, variance = _pooled(found[:, 0], found[:, 1], [maps[0][band[0]].numel() for band in bands])
    mixed.seen.update(zip(halves.layers, zip(mean.split(widths), variance.split(widths), strict=True), strict=True))
    raise Enough


def _pooled(means: Tensor, variances: Tensor, counts: list[int]) -> Moments:
    shares = means.new_tensor(counts)[:, None] / sum(counts)
    mean = (shares * means).sum(0)
    return mean, (shares * (variances + (means - mean).square())).sum(0)


def _bands(maps: Sequence[Tensor], axis: int, size: int) -> list[list[Index]]:
    """For each band, its part of each map. Maps of several scales can be cut only where all have an edge."""
    lengths = [each.shape[axis] for each in maps]
    units = math.gcd(*lengths)
    count = min(units, math.ceil(max(each.nbytes for each in maps) / size))
    edges = [[length // units * (units * band // count) for length in lengths] for band in range(count + 1)]
    return [[(*[slice(None)] * axis, rows) for rows in map(slice, *ends)] for ends in pairwise(edges)]
