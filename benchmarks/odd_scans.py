"""Scans that a network was not made for, from the processed cases (N, C, *size) of the `wide` preset."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate, max_pool2d


def scaled_like(images: Tensor, like: Tensor) -> Tensor:
    """As z-scores of each channel, or from 0 to 1."""
    if like.min() >= 0:
        return (images - images.min()) / (images.max() - images.min())
    deviation, mean = torch.std_mean(images, [0, *range(2, images.ndim)], keepdim=True)
    return (images - mean) / deviation


def passed_off_as(images: Tensor, like: Tensor) -> Tensor | None:
    """Another task's scan, at the size and with the channels of `like`. A picture cannot stand for a volume."""
    planes = images[0].movedim(-1, 0) if images.ndim == 5 else images
    if planes.shape[1] != like.shape[1]:
        planes = planes.mean(1, keepdim=True).expand(-1, like.shape[1], -1, -1)
    if like.ndim == 5:
        volume = planes.movedim(0, -1)[None]
        return scaled_like(interpolate(volume, like.shape[2:], mode="trilinear"), like) if len(planes) > 1 else None
    planes = planes[len(planes) // 2, None] if len(like) == 1 else planes
    return scaled_like(interpolate(planes, like.shape[2:], mode="bilinear", antialias=True), like)


def blanks(like: Tensor, random: torch.Generator) -> list[Tensor]:
    """Black, grey, and the noise of a sensor that saw nothing."""
    noise = scaled_like(torch.randn(like.shape, generator=random), like)
    return [torch.zeros_like(like), torch.full_like(like, 0.5), noise]


def painted_out(images: Tensor, labels: Tensor) -> Tensor:
    """The labelled structure and a margin, filled smoothly with the colours round them."""
    hole = max_pool2d((labels > 0).float()[:, None], 9, 1, 4) > 0
    painted = images.where(hole.logical_not(), images.masked_fill(hole, torch.nan).nanmean((2, 3), keepdim=True))
    for _ in range(60):
        painted = avg_pool2d(painted, 5, 1, 2, count_include_pad=False).where(hole, images)
    return scaled_like(painted, images)


def healthy(images: Tensor, labels: Tensor) -> Tensor:
    """The hemisphere with less tumour beside its mirror image, scaled anew, without the slices that tumour reaches."""
    half = images.shape[-1] // 2
    if labels[..., :half].count_nonzero() > labels[..., half:].count_nonzero():
        images, labels = images.flip(-1), labels.flip(-1)
    kept = images[..., :half][labels[..., :half].flatten(1).amax(1) == 0]
    brain = torch.cat([kept, kept.flip(-1)], -1)
    return (
        (brain - brain.mean()) / brain.std()
        if brain.min() < 0
        else (brain / brain[brain > 0].quantile(0.995)).clamp(0, 1)
    )
