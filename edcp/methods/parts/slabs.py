"""Computing a tensor a piece at a time, forward and backward, in memory that does not grow with it."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

# Output positions in one slab: on a CPU few enough to stay in cache, on a GPU enough to fill it.
CPU_SLAB, GPU_SLAB = 2**15, 2**18

Index = tuple[slice, ...]
Piece = tuple[Index, Sequence[Index]]
"""A part of the result, and the part of each tensor that it is made from."""


def by_slabs(slab: Callable[..., Tensor], shape: Sequence[int], source: Tensor, *shared: Tensor) -> Tensor:
    """A map of `shape` (C, rows, ...), whose `rows` are `slab(rows, those rows of source, *shared)`.

    If `source` has more rows than the map, each slab gets as many more.
    """
    height = max(1, (GPU_SLAB if source.is_cuda else CPU_SLAB) // math.prod(shape[2:]))
    margin, whole = source.shape[1] - shape[1], slice(None)
    pieces: list[Piece] = [
        ((whole, slice(top, top + height)), [(whole, slice(top, top + height + margin)), *[()] * len(shared)])
        for top in range(0, shape[1], height)
    ]
    return _Piecewise.apply(lambda place, *parts: slab(place[1], *parts), shape, source.dtype, pieces, source, *shared)


class _Piecewise(torch.autograd.Function):
    """Each place of the result is `function(place, *parts of tensors)`. The backward pass computes each again.

    torch.utils.checkpoint leaves small objects between the pieces' blocks, and the heap grows by a gigabyte.
    """

    @staticmethod
    def forward(context: Any, *arguments: Any) -> Tensor:
        context.function, shape, dtype, context.pieces, *tensors = arguments
        context.save_for_backward(*tensors)
        out = tensors[0].new_empty(shape, dtype=dtype)
        for place, indices in context.pieces:
            out[place] = context.function(place, *map(Tensor.__getitem__, tensors, indices))
        return out

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        tensors, needed = context.saved_tensors, context.needs_input_grad[4:]
        totals = {at: torch.zeros_like(tensor) for at, tensor in enumerate(tensors) if needed[at]}
        for place, indices in context.pieces:
            leaves = [tensor[indices[at]].detach().requires_grad_(needed[at]) for at, tensor in enumerate(tensors)]
            with torch.enable_grad():
                # Given the gradient apart, autograd would import SymPy to check its shape.
                weighted = (context.function(place, *leaves) * gradient[place]).sum()
            parts = torch.autograd.grad(weighted, [leaves[at] for at in totals], materialize_grads=True)
            for (at, total), part in zip(totals.items(), parts, strict=True):
                total[indices[at]].add_(part)
        return *[None] * 4, *map(totals.get, range(len(tensors)))
