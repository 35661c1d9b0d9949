"""Two prompts that need no training: a colour balance for pictures, and a reversal of contrast for volumes."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from edcp.adaptation.network import Network

MOST_GAIN = 4.0
CONTRAST, SKEW = 0.24, 0.4


def source_colour(network: Network, image: Tensor) -> Tensor:
    """The source images' mean colour: the first layer's mean is linear in it, and the running mean is known."""
    channels, first = image.shape[1], network.layers[0]
    colours = torch.eye(channels + 1, channels, device=image.device)  # each channel alone, then black
    flat = [colour.view(1, -1, 1, 1).expand(-1, -1, 256, 256) for colour in colours]
    means = torch.stack([network.survey(picture, 1)[0][0] for picture in flat])
    unit = (first.running_var + first.eps).sqrt()
    responses, wanted = (means[:-1] - means[-1]) / unit, (first.running_mean - means[-1]) / unit
    return (wanted.cpu() @ torch.linalg.pinv(responses.cpu())).view(1, -1, 1, 1).to(image.device)


def balanced(picture: Tensor, colour: Tensor) -> Tensor:
    """Each channel scaled to have the mean `colour`. A centred picture is left alone: its zero is not black."""
    gains = (colour / picture.mean((2, 3), keepdim=True).clamp(min=1e-6)).clamp(1 / MOST_GAIN, MOST_GAIN)
    return picture * gains.where((picture.amin() >= 0) & (colour.amin() > 0), 1)


def tissue_levels(images: Tensor) -> Tensor:
    """The empty background's value, and the mean and deviation of everything else."""
    empty, inside = images.amin(), _inside(images, images.amin())
    count = inside.sum().clamp(min=1)
    mean = (images * inside).sum() / count
    return torch.stack([empty, mean, (((images - mean).square() * inside).sum() / count).sqrt().clamp(min=1e-6)])


def reversed_contrast(images: Tensor, levels: Tensor) -> Tensor:
    """Dark tissue bright and bright tissue dark, as from T1 to T2. The background stays empty."""
    empty, mean, deviation = levels
    darkness = ((mean - images) / deviation).clamp(-3, 3)
    tissue = 0.5 * (1 + CONTRAST * (SKEW * darkness).expm1() / SKEW)
    # Edge pixels are dark only because they are partly empty, and must not turn into a bright rim.
    coverage = _inside(images, empty)
    for axis in range(2, images.ndim):
        coverage = sum(_neighbours(coverage, axis), coverage) / 3
    return empty + tissue * coverage


def _inside(images: Tensor, empty: Tensor) -> Tensor:
    """1 where a pixel and all its neighbours hold signal."""
    inside = (images > empty).float()
    for axis in range(2, images.ndim):
        before, after = _neighbours(inside, axis)
        inside = inside * before * after
    return inside


def _neighbours(x: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    margins = [int(other == axis) for other in range(x.ndim - 1, 1, -1) for _ in range(2)]
    wider = pad(x, margins, mode="replicate")
    return wider.narrow(axis, 0, x.shape[axis]), wider.narrow(axis, 2, x.shape[axis])
