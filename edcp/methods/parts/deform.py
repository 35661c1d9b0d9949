"""Deformable convolution for 2D and 3D: sample the input once for each kernel position, then mix the samples."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from edcp.methods.parts.sampling import sample
from edcp.methods.parts.slabs import by_slabs


def deform_conv(x: Tensor, offsets: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Convolve `x` (N, C, *size) with `weight` (O, C, *kernel) at shifted positions, giving (N, O, *size).

    `offsets` is (N, positions x dims, *size), in pixels. As in torchvision, each kernel position has
    consecutive channels (dy, dx), or (dz, dy, dx) in 3D. Sampling is linear, with zeros outside the image.
    """
    dims, kernel = x.ndim - 2, weight.shape[2:]
    if dims not in (2, 3) or len(kernel) != dims or weight.shape[1] != x.shape[1] or not math.prod(kernel) % 2:
        raise ValueError(f"a weight {tuple(weight.shape)} is no odd 2D or 3D kernel for an input {tuple(x.shape)}")
    expected = (len(x), math.prod(kernel) * dims, *x.shape[2:])
    if offsets.shape != expected:
        raise ValueError(f"offsets must have shape {expected}, not {tuple(offsets.shape)}")
    return deform_conv_from(x, offsets, lambda rows: rows, (), weight, bias)


def deform_conv_from(
    x: Tensor,
    features: Tensor,
    to_offsets: Callable[..., Tensor],
    parameters: Sequence[Tensor],
    weight: Tensor,
    bias: Tensor | None,
) -> Tensor:
    """The same with offsets `to_offsets(rows of features, *parameters)`, so that they never all exist at once."""
    size = x.shape[2:]
    centres = _kernel_centres(x, weight.shape[2:])

    def slab(rows: slice, features: Tensor, image: Tensor, mixing: Tensor, *parameters: Tensor) -> Tensor:
        offsets = to_offsets(features, *parameters).unflatten(0, (-1, len(size)))
        starts = [centres[0][:, rows], *centres[1:]]
        grid = [
            torch.add(start, along, alpha=2 / length)
            for start, along, length in zip(starts, offsets.unbind(1), size, strict=True)
        ]
        samples = sample(image, grid)
        return (mixing @ samples.flatten(2).flatten(0, 1)).unflatten(1, samples.shape[2:])

    mixing, shape = weight.flatten(2).transpose(1, 2).flatten(1), (len(weight), *size)
    pairs = zip(features, x.contiguous(), strict=True)
    out = torch.stack([by_slabs(slab, shape, *pair, mixing, *parameters) for pair in pairs])
    return out if bias is None else out + bias.view(-1, *[1] * len(size))


def _kernel_centres(x: Tensor, kernel: torch.Size) -> list[Tensor]:
    """For each axis, where each kernel position samples at zero offset, from -1 to 1 as grid_sample counts."""
    steps = torch.meshgrid([torch.arange(side, device=x.device) - side // 2 for side in kernel], indexing="ij")
    centres = []
    for axis, length in enumerate(x.shape[2:]):
        pixels = steps[axis].reshape(-1, 1) + torch.arange(length, device=x.device, dtype=x.dtype)
        along_axis = [length if other == axis else 1 for other in range(len(kernel))]
        centres.append(((2 * pixels + 1) / length - 1).view(-1, *along_axis))
    return centres
