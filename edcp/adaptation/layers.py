"""The layers that adaptation works on. They stay in the model, with their class and hooks; only `forward` is taken."""

import copy
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import batch_norm
from torch.overrides import TorchFunctionMode

from edcp.backends.fusion import BatchNorm
from edcp.backends.mending import InstanceNorm
from edcp.backends.tuned import Convolution

Moments = tuple[Tensor, Tensor]
"""The mean and the variance of each channel."""
PLAIN_FORWARDS = (BatchNorm.forward, nn.SyncBatchNorm.forward, InstanceNorm.forward)


class Use(NamedTuple):
    """Statistics to normalise with. With `own` they are the input's, as in training, and are written to these."""

    mean: Tensor
    variance: Tensor
    own: bool = False


Rule = Callable[["Layer", Tensor], Use | None]
"""Sees a layer's input, channels second, and says how to normalise it; None leaves the layer as it is written."""


class Layer:
    """A module that runs several times in a pass is as many layers, since each call has statistics of its own."""

    def __init__(self, name: str, module: nn.Module, rule: Rule, measured: Tensor | None) -> None:
        self.name, self.module, self.rule, self.measured = name, module, rule, measured
        self.is_batch_norm = _has_running_statistics(module)
        self._only_normalises = getattr(module.forward, "__func__", None) in PLAIN_FORWARDS
        self.has_channel_statistics = self.is_batch_norm or self._only_normalises
        self.eps: float = getattr(module, "eps", 1e-5)
        self.depth = -1  # its place in the order in which the layers ran on the probe, if it did
        self.columns = slice(0)  # its channels' place among those of all layers
        self.positions = 0  # the size of its map, to compare with other layers'
        module.forward = partial(self._forward, module, module.forward)

    @property
    def source(self) -> Moments:
        """What reached the layer from the source data."""
        if self.is_batch_norm:
            return self.module.running_mean, self.module.running_var  # type: ignore[return-value]
        assert self.measured is not None
        return self.measured[0], self.measured[1]

    def again(self, turn: int, measured: Mapping[str, Tensor]) -> Self:
        """The module's call after `turn` others."""
        layer = copy.copy(self)
        layer.name = f"{self.name}#{turn}"
        layer.measured = measured.get(layer.name, self.measured)
        return layer

    def _forward(self, module: nn.Module, written: Callable[..., Any], /, *given: Any, **named: Any) -> Any:
        if self.is_batch_norm and not self._only_normalises:
            with _Inside(self):
                return written(*given, **named)
        input = next(each for each in (*given, *named.values()) if isinstance(each, Tensor))
        use = self.rule(self, input.movedim(-1, 1) if _has_channels_last(module, input) else input)
        out = _normalised(input, use, module.weight, module.bias, self.eps) if use else written(*given, **named)
        # The first convolution's output reaches its statistics in float32, and is rounded only after them.
        rounds = self.has_channel_statistics and torch.is_autocast_enabled(input.device.type)
        return out.to(torch.bfloat16) if rounds else out


class _Inside(TorchFunctionMode):
    """A subclass of BatchNorm may do more than normalise, as timm's do. Only its call of `batch_norm` is taken."""

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        self.layer = layer

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        if function is batch_norm and (use := self.layer.rule(self.layer, arguments[0])):
            return _normalised(arguments[0], use, keywords["weight"], keywords["bias"], keywords["eps"])
        return function(*arguments, **keywords or {})


def _normalised(x: Tensor, use: Use, weight: Any, bias: Any, eps: float) -> Tensor:
    return batch_norm(x, use.mean, use.variance, weight, bias, use.own, 1.0, eps)


def take_over(model: nn.Module, rule: Rule, measured: Mapping[str, Tensor]) -> list[Layer]:
    """The model's BatchNorm layers; if it has none, its other normalisation layers; failing those, its convolutions."""
    named = [(name, module) for name, module in model.named_modules() if not isinstance(module, torch.jit.ScriptModule)]
    for _, module in named:
        if isinstance(module, nn.TransformerEncoderLayer):
            module.activation_relu_or_gelu = 0  # or one fused kernel would stand in for all its layers
    norms = [(name, module) for name, module in named if _channels(module)]
    for _, module in norms:
        _give_scale_and_shift(module, model)
    chosen = (
        [(name, module) for name, module in norms if _has_running_statistics(module)]
        or norms
        or [(name, module) for name, module in named if isinstance(module, Convolution)]
    )
    return [Layer(name, module, rule, measured.get(name)) for name, module in chosen]


def scales_of(layers: list[Layer]) -> set[str]:
    """The names of the normalisation layers' scales and shifts."""
    return {f"{layer.name}.{kind}" for layer in layers if _channels(layer.module) for kind in ("weight", "bias")}


def hand_back(model: nn.Module) -> None:
    """Undo `take_over`, but for the scales and shifts that it gave."""
    for module in model.modules():
        forward = vars(module).get("forward")
        if isinstance(forward, partial) and isinstance(getattr(forward.func, "__self__", None), Layer):
            module.forward = forward.args[1]


def _has_running_statistics(module: nn.Module) -> bool:
    return isinstance(module, BatchNorm) and module.running_mean is not None


def _channels(module: nn.Module) -> tuple[int, ...]:
    """The shape of a normalisation layer's scales; empty for any other layer."""
    if isinstance(module, nn.LayerNorm):
        return module.normalized_shape
    if isinstance(module, nn.GroupNorm):
        return (module.num_channels,)
    return (module.num_features,) if isinstance(module, BatchNorm | InstanceNorm) else ()


def _has_channels_last(module: nn.Module, x: Tensor) -> bool:
    """Subclasses of LayerNorm, such as ConvNeXt's, take maps and move the channels themselves."""
    shape = _channels(module) if isinstance(module, nn.LayerNorm) else ()
    takes_maps = type(module).forward is not nn.LayerNorm.forward and x.ndim > 3 and (x.shape[1],) == shape
    return len(shape) == 1 and not takes_maps


def _give_scale_and_shift(norm: nn.Module, model: nn.Module) -> None:
    device = next(model.parameters(), torch.empty(0)).device
    for name, value in [("weight", 1.0), ("bias", 0.0)]:
        if getattr(norm, name) is None:
            setattr(norm, name, nn.Parameter(torch.full(_channels(norm), value, device=device), requires_grad=False))
