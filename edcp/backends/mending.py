"""Going round two of PyTorch's kernels that silently give wrong gradients, for training and adaptation alike."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeGuard

import torch
from torch import Tensor, nn
from torch.nn.functional import batch_norm

InstanceNorm = nn.modules.instancenorm._InstanceNorm


def mend(model: nn.Module) -> None:
    """Make the model safe to run channels-last and in bfloat16."""
    for layer in model.modules():
        if is_instance_norm(layer):
            layer._apply_instance_norm = partial(instance_norm, layer)  # type: ignore[method-assign]
        elif isinstance(layer, nn.Conv3d):
            layer.forward = partial(_shallow_in_float32, layer, layer.forward)  # type: ignore[method-assign]


def is_instance_norm(layer: object) -> TypeGuard[InstanceNorm]:
    plain = isinstance(layer, InstanceNorm) and type(layer).forward is InstanceNorm.forward
    return plain and getattr(layer, "running_mean", None) is None


def instance_norm(layer: InstanceNorm, x: Tensor) -> Tensor:
    """PyTorch's own copies a channels-last map twice, and for a single image it then gives a wrong gradient."""
    each = [batch_norm(image, None, None, layer.weight, layer.bias, True, eps=layer.eps) for image in x.split(1)]
    return torch.cat(each) if len(each) > 1 else each[0]


def in_float32(forward: Callable[..., Tensor], input: Tensor, *arguments: Any, **keywords: Any) -> Tensor:
    with torch.autocast(input.device.type, enabled=False):
        return forward(input.float(), *arguments, **keywords)


def _shallow_in_float32(conv: nn.Conv3d, forward: Callable[..., Tensor], input: Tensor) -> Tensor:
    """In bfloat16, oneDNN gets the weights' gradient wrong where a map has fewer planes than the kernel spans."""
    shallow = input.shape[2] <= conv.dilation[0] * (conv.kernel_size[0] - 1)
    return in_float32(forward, input) if shallow and input.is_cpu and conv.weight.requires_grad else forward(input)
