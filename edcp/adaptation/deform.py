"""Deformable convolution for 2D and 3D: sample the input once for each kernel position, then mix the samples."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import grid_sample
from torch.utils.checkpoint import checkpoint

# Output positions in one slab: on a CPU few enough to stay in cache, on a GPU enough to fill it.
CPU_SLAB, GPU_SLAB = 2**15, 2**18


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
    return deform_conv_by_slabs(x, lambda image, rows: offsets[image, :, rows], weight, bias)


def deform_conv_by_slabs(
    x: Tensor, offsets_of: Callable[[int, slice], Tensor], weight: Tensor, bias: Tensor | None
) -> Tensor:
    """The same, asking for one image's offsets a few rows at a time, so that they never all exist at once."""
    x = x.contiguous()
    size = x.shape[2:]
    centres = _kernel_centres(x, weight.shape[2:])
    mixing = weight.flatten(2).transpose(1, 2).flatten(1)

    def slab(image: int, rows: slice) -> Tensor:
        offsets = offsets_of(image, rows).unflatten(0, (-1, len(size)))
        starts = [centres[0][:, rows], *centres[1:]]
        grid = [torch.add(starts[axis], offsets[:, axis], alpha=2 / size[axis]) for axis in range(len(size))]
        # Kernel positions are the batch, because that is the axis over which a CPU samples in parallel.
        copies = x[image].expand(len(offsets), *x.shape[1:])
        samples = grid_sample(copies, torch.stack(grid[::-1], 1).movedim(1, -1), align_corners=False)
        return (mixing @ samples.flatten(2).flatten(0, 1)).unflatten(1, samples.shape[2:])

    def recomputed_slab(image: int, rows: slice) -> Tensor:
        return checkpoint(slab, image, rows, use_reentrant=False, preserve_rng_state=False)

    # A volume's 81 sampling coordinates would take a gigabyte if they were kept for the backward pass.
    compute = recomputed_slab if len(size) == 3 and torch.is_grad_enabled() else slab
    height = max(1, (GPU_SLAB if x.is_cuda else CPU_SLAB) // math.prod(size[1:]))
    slabs = [slice(top, top + height) for top in range(0, size[0], height)]
    out = torch.stack([torch.cat([compute(image, rows) for rows in slabs], 1) for image in range(len(x))])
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
