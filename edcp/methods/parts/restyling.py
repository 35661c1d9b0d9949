"""GraTa's strong change of appearance. The steps, their ranges and their chances are those of its authors' code."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from edcp.methods.parts.appearance import smooth, uniform, value_range


def restyle(images: Tensor, random: torch.Generator) -> Tensor:
    """Each image has draws of its own, and ends with the lowest and highest value that it came with."""
    low, span = value_range(images)
    restyled = (_restyled((image - low) / span, random) for image in images)
    return torch.stack([image.amin().lerp(image.amax(), new) for image, new in zip(images, restyled, strict=True)])


def _restyled(image: Tensor, random: torch.Generator) -> Tensor:
    for change in (_brightness, _contrast, _gamma):
        if uniform(random, 0, 1) < 0.75:
            image = torch.stack([change(channel, random) for channel in image])
    if uniform(random, 0, 1) < 0.5:
        noise = torch.randn(image.shape, generator=random).to(image.device, non_blocking=True)
        image = image.add(noise, alpha=uniform(random, 0, 0.05))
    if uniform(random, 0, 1) < 0.5:
        image = torch.stack([_blur(channel, random) if uniform(random, 0, 1) < 0.5 else channel for channel in image])
    return (image - image.amin()) / (image.amax() - image.amin()).clamp(min=1e-6)


def _brightness(channel: Tensor, random: torch.Generator) -> Tensor:
    return channel * uniform(random, 0.5, 1.5)


def _contrast(channel: Tensor, random: torch.Generator) -> Tensor:
    return channel.mean().lerp(channel, uniform(random, 0.5, 1.5)).clamp(channel.amin(), channel.amax())


def _gamma(channel: Tensor, random: torch.Generator) -> Tensor:
    """Of the channel's negative, and as often under 1 as over it."""
    gamma = uniform(random, 0.5, 1) if uniform(random, 0, 1) < 0.5 else uniform(random, 1, 2)
    high, span = channel.amax(), (channel.amax() - channel.amin()).clamp(min=1e-7)
    return high - ((high - channel) / span) ** gamma * span


def _blur(channel: Tensor, random: torch.Generator) -> Tensor:
    sigma = uniform(random, 0.5, 1.5)
    reach = round(4 * sigma)
    return smooth(pad(channel[None, None], [reach] * 2 * channel.ndim, mode="replicate"), 2 * reach + 1, sigma)[0, 0]
