"""The model as a graph of fused convolutions, for inference only. On a CPU its tail runs in bands."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import torch
from torch import Tensor, fx, nn

from edcp.backends.bands import in_bands
from edcp.backends.forgetting import forgetting
from edcp.backends.fusion import fuse
from edcp.backends.tail import split_off_tail
from edcp.backends.tuned import in_precision, reading_the_image
from edcp.backends.written import Backend, Weights, call
from edcp.networks.copying import has_hooks


class _Tracer(fx.Tracer):
    def __init__(self, whole: Collection[nn.Module]) -> None:
        super().__init__()
        self.whole = whole

    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        return m in self.whole or super().is_leaf_module(m, module_qualified_name)


def trace(model: nn.Module, whole: Collection[nn.Module]) -> fx.GraphModule:
    """The model as a fixed graph that calls the `whole` layers. Raises where its Python decides what runs."""
    if has_hooks(model):
        raise ValueError("a graph would lose the model's hooks")
    # The tracer leaves its constants on the module, and a model may keep the symbols that it was given.
    with forgetting(model):
        return fx.GraphModule(model, _Tracer(whole).trace(model))


def fused(traced: fx.GraphModule, live: Collection[nn.Module], dtype: torch.dtype, probe: Tensor) -> Backend:
    """The `live` layers are still called, with whole maps. Other BatchNorm layers keep their running statistics."""
    rewrite = partial(fuse, live=live, precise=reading_the_image(traced, probe.shape[1]), dtype=dtype)
    halves = split_off_tail(traced, live) if probe.is_cpu else None
    # `forward`, since calling a graph prints the traceback of any size that it does not take.
    if halves:
        run = partial(rewrite(halves.body).forward, partial(in_bands, rewrite(halves.tail).forward))
    else:
        run = partial(rewrite(traced).forward)
    return partial(in_precision, dtype, _Lending(traced, run))


class _Lending(nn.Module):
    """Lends `weights` to the layers that the fused graph still shares with the traced one."""

    def __init__(self, traced: nn.Module, run: Callable[[Tensor], Any]) -> None:
        super().__init__()
        self.traced, self.run = traced, run

    def forward(self, images: Tensor, weights: Weights = None) -> Any:
        if weights is None:
            return self.run(images)
        return call(self, images, {f"traced.{name}": weight for name, weight in weights.items()})
