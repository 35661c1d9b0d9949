"""Zooming, turning and moving in the plane of the last two axes, inside the same frame."""

import torch
from torch import Tensor
from torch.nn.functional import grid_sample


def warped(
    images: Tensor,
    zoom: float | Tensor,
    turn: float | Tensor = 0.0,
    move: Tensor | None = None,
    outside: str = "border",
) -> Tensor:
    """Magnified by `zoom` about the centre and turned by `turn` radians; either may have a value for each image.

    `move` (N, 2) first brings another point to the centre: so many half-frames across and down.
    """
    height, width = images.shape[-2:]
    zoom, turn = (torch.as_tensor(each, device=images.device).view(-1, 1, 1) for each in (zoom, turn))
    rows = (torch.arange(height, device=images.device) - (height - 1) / 2)[:, None] / zoom
    columns = (torch.arange(width, device=images.device) - (width - 1) / 2) / zoom
    across, down = columns * turn.cos() - rows * turn.sin(), columns * turn.sin() + rows * turn.cos()
    grid = torch.stack([across * (2 / width), down * (2 / height)], -1).expand(len(images), -1, -1, -1)
    grid = grid if move is None else grid + move[:, None, None]
    planes = images.reshape(len(images), -1, height, width)
    return grid_sample(planes, grid, padding_mode=outside, align_corners=False).view(images.shape)


def unzoomed(probabilities: Tensor, zoom: float) -> tuple[Tensor, Tensor]:
    """A zoomed image's probabilities in the first frame, and how much of each pixel (H, W) that image showed."""
    shown = warped(probabilities.new_ones(1, 1, *probabilities.shape[-2:]), 1 / zoom, outside="zeros")[0, 0]
    return warped(probabilities, 1 / zoom), shown
