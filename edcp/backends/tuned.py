"""The model with its convolutions stored as the hardware likes them, while the image itself is never rounded."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from edcp.backends.forgetting import forgetfully
from edcp.backends.mending import in_float32, mend
from edcp.backends.written import Backend, Weights, call
from edcp.hardware import channels_last
from edcp.networks.copying import copied

Convolution = nn.modules.conv._ConvNd


def tuned(model: nn.Module, dtype: torch.dtype, channels: int, shared: Iterable[object], remembers: bool) -> Backend:
    """Weights are made channels-last and rounded once, so that no pass has to. The rest is shared with `model`."""
    own = {id(weight) for conv in _convolutions(model) for weight in conv.parameters()}
    twin = copied(model, [*shared, *model.buffers(), *(each for each in model.parameters() if id(each) not in own)])
    precise = reading_the_image(twin, channels)
    for conv in _convolutions(twin):
        conv.weight.data = channels_last(conv.weight.data)
        if conv not in precise:
            conv.to(dtype)
        elif dtype != torch.float32:
            conv.forward = partial(in_float32, conv.forward)
    mend(twin)
    return partial(in_precision, dtype, partial(forgetfully if remembers else call, twin))


def in_precision(dtype: torch.dtype, backend: Backend, images: Tensor, weights: Weights) -> Any:
    with torch.autocast(images.device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
        return backend(channels_last(images).clone(), weights)


def reading_the_image(model: nn.Module, channels: int) -> set[nn.Module]:
    """These stay in float32: a prompt at rate 0.01 is close to bfloat16's rounding step."""
    return {conv for index, conv in enumerate(_convolutions(model)) if index == 0 or conv.in_channels == channels}


def _convolutions(model: nn.Module) -> list[Convolution]:
    return [layer for layer in model.modules() if isinstance(layer, Convolution)]
