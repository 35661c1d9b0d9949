"""Running a model's tail a band of rows at a time, so that on a CPU its maps, the model's largest, never exist whole.

They would take half of a pass's memory, and glibc would map and zero each of them anew in every pass.
"""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor

BAND = 2**21  # bytes of the tail's largest input


def in_bands(tail: Callable[..., Tensor], *maps: Tensor) -> Tensor:
    """`tail(*maps)`, with no gradient."""
    axis = 0 if len(maps[0]) > 1 else 2
    bands = _bands(maps, axis)
    if len(bands) == 1:
        return tail(*maps)
    return torch.cat([in_bands(tail, *map(Tensor.__getitem__, maps, band)) for band in bands], axis)


def _bands(maps: Sequence[Tensor], axis: int) -> list[list[tuple[slice, ...]]]:
    """For each band, its part of each map. Maps of several scales can be cut only where all have an edge."""
    lengths = [each.shape[axis] for each in maps]
    units = math.gcd(*lengths)
    count = min(units, math.ceil(max(each.nbytes for each in maps) / BAND))
    edges = [[length // units * (units * band // count) for length in lengths] for band in range(count + 1)]
    return [[(*[slice(None)] * axis, rows) for rows in map(slice, *ends)] for ends in pairwise(edges)]
