"""CUDA graphs. At batch 1 a GPU waits for Python to launch each small kernel; a recorded graph is one launch."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, TypeVar, cast

import torch
from torch.utils._pytree import tree_flatten, tree_map, tree_unflatten

from edcp.adaptation.network import Network

Function = TypeVar("Function", bound=Callable[..., Any])
MOST_SHAPES = 8  # each recording keeps its activations, so later shapes run without one


def replayed(function: Function) -> Function:
    """Mark a function of a method that maps tensors on the device to tensors, with no other effect and no waiting.

    On a GPU it runs as written the first time that it meets a shape, and from a recording after that.
    """

    @wraps(function)
    def call(method: Any, *arguments: Any) -> Any:
        network = method.network
        if network.device.type != "cuda" or network.traced is None:
            return function(method, *arguments)
        tensors, structure = tree_flatten(arguments)
        key = (function, structure, *(tensor.shape for tensor in tensors))
        if key not in network.recordings:
            if len(network.recordings) < MOST_SHAPES:
                network.recordings[key] = None
            return function(method, *arguments)
        if network.recordings[key] is None:
            network.recordings[key] = _Recording(
                lambda inputs: function(method, *tree_unflatten(inputs, structure)), tensors, network
            )
        return network.recordings[key](tensors)

    return cast(Function, call)


@contextmanager
def _no_collection() -> Iterator[None]:
    """Freeing the graphs of a discarded adapter in the middle of a recording would break it."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


class _Recording:
    def __init__(self, function: Callable[[list[torch.Tensor]], Any], tensors: list[Any], network: Network) -> None:
        self.inputs = [tensor.clone() for tensor in tensors]
        self.graph, self.counter = torch.cuda.CUDAGraph(), network.passes
        before = self.counter.copy()
        capture = torch.cuda.graph(self.graph, capture_error_mode="thread_local")
        with _no_collection(), torch.cuda.device(network.device), capture:
            self.outputs = function(self.inputs)
        self.passes = self.counter - before
        self.counter -= self.passes

    def __call__(self, tensors: list[torch.Tensor]) -> Any:
        for recorded, tensor in zip(self.inputs, tensors, strict=True):
            recorded.copy_(tensor)
        self.graph.replay()
        self.counter += self.passes
        return tree_map(torch.clone, self.outputs)
