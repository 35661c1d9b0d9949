"""Linear sampling of one image (C, *size) at several grids, with zeros outside it."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import grid_sample, pad

MOST_ROUNDING = 5e-4  # of a coordinate, in pixels


def sample(image: Tensor, grid: Sequence[Tensor]) -> Tensor:
    """`grid` has a tensor (G, *shape) for each axis, from -1 to 1 as grid_sample counts. Gives (G, C, *shape)."""
    by_planes = image.ndim == 4 and image.is_cpu and not torch.compiler.is_exporting()
    if by_planes and (samples := _between_planes(image, *grid)) is not None:
        return samples
    # Grids are the batch, because that is the axis over which a CPU samples in parallel.
    copies = image.expand(len(grid[0]), *image.shape)
    return grid_sample(copies, torch.stack([*reversed(grid)], 1).movedim(1, -1), align_corners=False)


def _between_planes(volume: Tensor, z: Tensor, y: Tensor, x: Tensor) -> Tensor | None:
    """A CPU has vector code for pictures but not volumes, so the planes that are reached become one tall picture.

    None if that picture would be too tall for precise coordinates.
    """
    channels, depth, height, _ = volume.shape
    z = (z * (depth / 2)).add_((depth - 1) / 2).clamp(-1, depth)
    below, rows = z.detach().floor(), height + 2
    lowest, highest = below.aminmax()
    if not (highest - lowest + 1) * rows * torch.finfo(z.dtype).eps < MOST_ROUNDING:
        return None
    first, count = int(lowest), int(highest - lowest) + 1
    kept = slice(min(max(first, 0), depth - 1), min(first + count + 1, depth))
    planes = pad(volume[:, kept], (0, 0, 1, 1, kept.start - first, first + count + 1 - kept.stop))
    pairs = torch.cat([planes[:, :-1], planes[:, 1:]]).flatten(1, 2)
    centres = (below * (2 / count)).add_((1 - 2 * first) / count - 1)
    y = centres.add_(y.clamp(-1 - 1 / height, 1 + 1 / height), alpha=height / (rows * count))
    lower, upper = sample(pairs, [y.flatten(1, 2), x.flatten(1, 2)]).unflatten(2, z.shape[1:3]).split(channels, 1)
    return lower.lerp(upper, (z - below)[:, None])
