"""Linear sampling of one image (C, *size) at several grids, with zeros outside it."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import grid_sample, pad


def sample(image: Tensor, grid: Sequence[Tensor]) -> Tensor:
    """`grid` has a tensor (G, *shape) for each axis, from -1 to 1 as grid_sample counts. Gives (G, C, *shape)."""
    if image.ndim == 4 and image.is_cpu:
        return _between_planes(image, *grid)
    # Grids are the batch, because that is the axis over which a CPU samples in parallel.
    copies = image.expand(len(grid[0]), *image.shape)
    return grid_sample(copies, torch.stack([*reversed(grid)], 1).movedim(1, -1), align_corners=False)


def _between_planes(volume: Tensor, z: Tensor, y: Tensor, x: Tensor) -> Tensor:
    """A CPU has vector code for sampling pictures but not volumes, so the planes are laid out as one tall picture."""
    channels, depth, height, _ = volume.shape
    z = (z * (depth / 2)).add_((depth - 1) / 2).clamp(-1, depth)
    below = z.detach().floor()
    # Only the planes that are reached, which keeps the coordinates precise.
    first, last = (0 if math.isnan(end) else int(end) for end in map(float, below.aminmax()))
    count, rows = last - first + 1, height + 2
    kept = slice(min(max(first, 0), depth - 1), max(min(last + 2, depth), 1))
    planes = pad(volume[:, kept], (0, 0, 1, 1, kept.start - first, last + 2 - kept.stop))
    pairs = torch.cat([planes[:, :-1], planes[:, 1:]]).flatten(1, 2)
    centres = (below * (2 / count)).add_((1 - 2 * first) / count - 1)
    y = centres.add_(y.clamp(-1 - 1 / height, 1 + 1 / height), alpha=height / (rows * count))
    lower, upper = sample(pairs, [y.flatten(1, 2), x.flatten(1, 2)]).unflatten(2, z.shape[1:3]).split(channels, 1)
    return lower.lerp(upper, (z - below)[:, None])
