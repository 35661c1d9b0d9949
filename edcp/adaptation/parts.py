"""A case's slices or windows: how many pass through the network together, and which stand for the rest."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

Parts = Tensor | Sequence[Tensor]
"""Each is (C, *size), and all have one size."""

PIXELS_AT_ONCE = 2**19
# By the number of axes, about one batch of training: a sample has to fit in memory with its gradients.
SAMPLE_PIXELS = {2: 2**20, 3: 2**22}
SAMPLE_PARTS = 16


def at_once(parts: Parts) -> int:
    return max(1, PIXELS_AT_ONCE // parts[0].shape[1:].numel())


def a_few(parts: Parts, times: int = 1) -> Tensor:
    """A copy of the middle one of each of several equal runs: as many as fit in a sample, or `times` as many."""
    size = parts[0].shape[1:]
    fitting = max(2, times * SAMPLE_PIXELS[len(size)] // size.numel())
    count = min(len(parts), times * SAMPLE_PARTS, fitting)
    return torch.stack([parts[(2 * run + 1) * len(parts) // (2 * count)] for run in range(count)]).detach().float()


def joined(function: Callable[[Tensor], Tensor], images: Tensor, count: int) -> Tensor:
    """`function` of `count` images at a time, with no second copy of the results."""
    for start in range(0, len(images), count):
        result = function(images[start : start + count])
        if len(result) == len(images):
            return result
        if start == 0:
            results = result.new_empty(len(images), *result.shape[1:])
        results[start : start + count] = result
    return results
