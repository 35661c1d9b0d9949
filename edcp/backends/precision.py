"""Storing a model's convolutions as the hardware likes them, while the image itself is never rounded."""

import torch
from torch import Tensor, nn

from edcp.hardware import channels_last

Convolution = nn.modules.conv._ConvNd


class FullPrecision(nn.Module):
    """A convolution that reads the image. A prompt at rate 0.01 is close to bfloat16's rounding step."""

    def __init__(self, conv: nn.Module) -> None:
        super().__init__()
        self.conv = conv

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            return self.conv(x.float())


def tune_convolutions(model: nn.Module, dtype: torch.dtype, image_channels: int) -> None:
    """Make weights channels-last and round them once, so that no pass has to."""
    convolutions = [(name, layer) for name, layer in model.named_modules() if isinstance(layer, Convolution)]
    for index, (name, conv) in enumerate(convolutions):
        conv.weight.data = channels_last(conv.weight.data)
        if dtype != torch.float32 and (index == 0 or conv.in_channels == image_channels):
            model.set_submodule(name, FullPrecision(conv))
        else:
            conv.to(dtype)
