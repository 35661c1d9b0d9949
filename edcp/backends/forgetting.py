"""Undoing what a pass leaves in a model, so that neither a probe nor an earlier image bears on the next one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.lazy import LazyModuleMixin

from edcp.backends.written import Weights, call


def forgetfully(model: nn.Module, images: Tensor, weights: Weights) -> Any:
    with forgetting(model):
        return call(model, images, weights)


@contextmanager
def forgetting(model: nn.Module) -> Iterator[Callable[[], bool]]:
    """The layers get their attributes and buffers back. It yields a test of whether any has changed so far."""
    # A lazy layer is meant to change, once.
    layers = [layer for layer in model.modules() if not isinstance(layer, LazyModuleMixin)]
    attributes = [(vars(layer), dict(vars(layer))) for layer in layers]
    buffers = [(layer._buffers, name, value) for layer in layers for name, value in layer._buffers.items()]

    def has_changed() -> bool:
        moved = (value is not before.get(name) for now, before in attributes for name, value in now.items())
        return any(moved) or not all(_same(holder[name], value) for holder, name, value in buffers)

    try:
        for holder, name, value in buffers:
            holder[name] = None if value is None else value.clone()
        yield has_changed
    finally:
        for holder, name, value in buffers:
            holder[name] = value
        for now, before in attributes:
            now.clear()
            now.update(before)


def _same(one: Tensor | None, other: Tensor | None) -> bool:
    return one is other if one is None or other is None else torch.equal(one, other)
