"""The model with its convolutions stored as the hardware likes them, while the image itself is never rounded."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeGuard

import torch
from torch import Tensor, nn
from torch.nn.functional import batch_norm

from edcp.backends.written import Backend, Weights, call
from edcp.hardware import channels_last
from edcp.networks.copying import copied

Convolution = nn.modules.conv._ConvNd
InstanceNorm = nn.modules.instancenorm._InstanceNorm


def tuned(model: nn.Module, dtype: torch.dtype, channels: int, shared: Iterable[object]) -> Backend:
    """Weights are made channels-last and rounded once, so that no pass has to. The rest is shared with `model`."""
    own = {id(weight) for conv in _convolutions(model) for weight in conv.parameters()}
    twin = copied(model, [*shared, *model.buffers(), *(each for each in model.parameters() if id(each) not in own)])
    precise = reading_the_image(twin, channels)
    for conv in _convolutions(twin):
        conv.weight.data = channels_last(conv.weight.data)
        if conv not in precise:
            conv.to(dtype)
        elif dtype != torch.float32:
            conv.forward = partial(_in_float32, conv.forward)
    for layer in filter(is_instance_norm, twin.modules()):
        layer._apply_instance_norm = partial(instance_norm, layer)  # type: ignore[method-assign]
    return partial(in_precision, dtype, partial(call, twin))


def is_instance_norm(layer: object) -> TypeGuard[InstanceNorm]:
    return (
        isinstance(layer, InstanceNorm) and type(layer).forward is InstanceNorm.forward and layer.running_mean is None
    )


def instance_norm(layer: InstanceNorm, x: Tensor) -> Tensor:
    """PyTorch's own copies a channels-last map twice, and for a single image it then gives a wrong gradient."""
    each = [batch_norm(image, None, None, layer.weight, layer.bias, True, eps=layer.eps) for image in x.split(1)]
    return torch.cat(each) if len(each) > 1 else each[0]


def in_precision(dtype: torch.dtype, backend: Backend, images: Tensor, weights: Weights) -> Any:
    with torch.autocast(images.device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
        return backend(channels_last(images).clone(), weights)


def reading_the_image(model: nn.Module, channels: int) -> set[nn.Module]:
    """These stay in float32: a prompt at rate 0.01 is close to bfloat16's rounding step."""
    return {conv for index, conv in enumerate(_convolutions(model)) if index == 0 or conv.in_channels == channels}


def _convolutions(model: nn.Module) -> list[Convolution]:
    return [layer for layer in model.modules() if isinstance(layer, Convolution)]


def _in_float32(forward: Callable[..., Tensor], input: Tensor, *arguments: Any, **keywords: Any) -> Tensor:
    with torch.autocast(input.device.type, enabled=False):
        return forward(input.float(), *arguments, **keywords)
