"""CUDA graphs. At batch 1 a GPU waits for Python to launch each small kernel; a recorded graph is one launch."""

from collections import Counter
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map, tree_unflatten

from edcp.backends.written import agree
from edcp.process import no_collection

MOST_SHAPES = 8  # each recording keeps its activations, so later shapes run without one

OfTensors = Callable[[list[Tensor]], Any]


class Graphs:
    """`passes` counts what the recorded functions do, and goes on counting when they are replayed."""

    def __init__(self, passes: Counter[str]) -> None:
        self.passes = passes
        self.met: set[Hashable] = set()
        self.recordings: dict[Hashable, Recording | None] = {}

    def call(self, name: Hashable, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        """As written for a new shape. The second call is also recorded, and is replayed from then on if they agree."""
        tensors, structure = tree_flatten(arguments)
        key = (name, structure, *(tensor.shape for tensor in tensors))
        if recording := self.recordings.get(key):
            self.passes += recording.passes
            return recording(tensors)
        expected = function(*arguments)
        if key in self.met and key not in self.recordings:
            self.recordings[key] = self._trusted(
                lambda each: function(*tree_unflatten(each, structure)), tensors, expected
            )
        elif len(self.met) < MOST_SHAPES:
            self.met.add(key)
        return expected

    def _trusted(self, function: OfTensors, tensors: list[Tensor], expected: Any) -> "Recording | None":
        before = self.passes.copy()
        try:
            with suppress(Exception):  # a model may do what cannot be recorded
                recording = Recording(function, tensors)
                recording.passes = self.passes - before
                # Backward kernels add in no fixed order, so only the first result is compared, and loosely.
                if agree(tree_leaves(recording(tensors))[0], tree_leaves(expected)[0], "bfloat16"):
                    return recording
            return None
        finally:
            self.passes -= self.passes - before


class Recording:
    def __init__(self, function: OfTensors, tensors: list[Tensor]) -> None:
        self.inputs, self.passes = [tensor.clone() for tensor in tensors], Counter[str]()
        self.graph = torch.cuda.CUDAGraph()
        capture = torch.cuda.graph(self.graph, capture_error_mode="thread_local")
        # Freeing the graphs of a discarded adapter in the middle of a recording would break it.
        with no_collection(), torch.cuda.device(tensors[-1].device), capture:
            self.outputs = function(self.inputs)

    def __call__(self, tensors: list[Tensor]) -> Any:
        for recorded, tensor in zip(self.inputs, tensors, strict=True):
            recorded.copy_(tensor)
        self.graph.replay()
        return tree_map(torch.clone, self.outputs)
