"""The model that a method is handed."""

import copy
from types import MethodType
from typing import Any

import torch
from torch import Tensor, fx, nn

from edcp.adaptation.network import Network
from edcp.adaptation.statistics import has_spread
from edcp.backends.fusion import BatchNorm
from edcp.networks.padding import padded


def own_model(network: Network) -> nn.Module:
    """A copy with the model's class and attributes. Called with images alone, it takes any size and gives logits.

    Its deep copies, such as a teacher, do the same, and their passes are counted too.
    """
    model, probed = network.plain(), network.probed
    for layer in model.modules():
        if isinstance(layer, BatchNorm) and layer.running_mean is not None:
            _spare_single_values(layer)
    hooked = model._forward_hooks or model._forward_pre_hooks
    if hooked or "forward" in vars(model) or isinstance(model, torch.jit.ScriptModule | fx.GraphModule):
        model = nn.Sequential(model)
        model.training = False
    usual = probed.sizes.multiple or 1

    def forward(self: nn.Module, images: Tensor, *more: Any, **named: Any) -> Any:
        def logits(part: Tensor) -> Tensor:
            return probed.reading(type(self).forward(self, part.clone()), part)

        if not (exporting := torch.compiler.is_exporting()):
            network.passes["forward"] += len(images)
        if more or named:
            return type(self).forward(self, images, *more, **named)
        multiple = usual if exporting else probed.sizes.multiple_for(images)
        parts = [images] if probed.takes_batches else images.split(1)
        return torch.cat([padded(logits, part, multiple, images.ndim - 2) for part in parts])

    model.forward = MethodType(forward, model)
    return model.requires_grad_()


def _spare_single_values(layer: BatchNorm) -> None:
    """On a map of one pixel, as after global pooling, it keeps the source's statistics as in the built-in methods."""
    source = {name: value.clone() for name, value in layer.named_buffers(recurse=False)}

    def forward(self: BatchNorm, input: Tensor, *more: Any, **named: Any) -> Any:
        if has_spread(input) or not (self.training or self.running_mean is None):
            return written(self, input, *more, **named)
        stand_in = copy.copy(self)
        stand_in.training, stand_in._buffers = False, {name: value.to(input.device) for name, value in source.items()}
        return written(stand_in, input, *more, **named)

    written: Any = getattr(layer.forward, "__func__", None)
    if written:
        layer.forward = MethodType(forward, layer)  # type: ignore[method-assign]
