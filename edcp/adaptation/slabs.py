"""Computing a map a few rows at a time, forward and backward, in memory that does not grow with the map."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

# Output positions in one slab: on a CPU few enough to stay in cache, on a GPU enough to fill it.
CPU_SLAB, GPU_SLAB = 2**15, 2**18


def by_slabs(slab: Callable[..., Tensor], shape: Sequence[int], source: Tensor, *shared: Tensor) -> Tensor:
    """A map of `shape` (C, rows, ...), whose `rows` are `slab(rows, those rows of source, *shared)`.

    If `source` has more rows than the map, each slab gets as many more. The backward pass computes each slab again.
    """
    return _BySlabs.apply(slab, shape, source, *shared)


class _BySlabs(torch.autograd.Function):
    """torch.utils.checkpoint leaves small objects between the slabs' blocks, and the heap grows by a gigabyte."""

    @staticmethod
    def forward(context: Any, slab: Callable[..., Tensor], shape: Sequence[int], *tensors: Tensor) -> Tensor:
        context.slab = slab
        context.save_for_backward(*tensors)
        source, *shared = tensors
        out = source.new_empty(shape)
        for rows, source_rows in _slabs(out, source):
            out[:, rows] = slab(rows, source[:, source_rows], *shared)
        return out

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        source, *shared = context.saved_tensors
        needed = context.needs_input_grad[2:]
        totals = {index: torch.zeros_like(tensor) for index, tensor in enumerate((source, *shared)) if needed[index]}
        for rows, source_rows in _slabs(gradient, source):
            inputs = (source[:, source_rows], *shared)
            leaves = [tensor.detach().requires_grad_(need) for tensor, need in zip(inputs, needed, strict=True)]
            with torch.enable_grad():
                # Given the gradient apart, autograd would import SymPy to check its shape.
                weighted = (context.slab(rows, *leaves) * gradient[:, rows]).sum()
            parts = torch.autograd.grad(weighted, [leaves[index] for index in totals])
            for (index, total), part in zip(totals.items(), parts, strict=True):
                (total if index else total[:, source_rows]).add_(part)
        return None, None, *map(totals.get, range(len(needed)))


def _slabs(out: Tensor, source: Tensor) -> Iterator[tuple[slice, slice]]:
    height = max(1, (GPU_SLAB if out.is_cuda else CPU_SLAB) // math.prod(out.shape[2:]))
    margin = source.shape[1] - out.shape[1]
    for top in range(0, out.shape[1], height):
        yield slice(top, top + height), slice(top, top + height + margin)
