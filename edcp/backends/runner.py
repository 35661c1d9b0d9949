"""Choosing the fastest back end that gives the model's own logits, and giving way when one fails."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property, partial

import torch
from torch import Tensor, fx, nn

from edcp.backends.fused import fused, trace
from edcp.backends.probing import Probed
from edcp.backends.tuned import tuned
from edcp.backends.written import Backend, Way, Weights, agree

SLOPE_ROUNDING = {"float32": 0.1, "bfloat16": 0.6}


class Runner:
    """Only the `watched` layers may be asked to stay live. What is `shared` stays one object in the model's copies."""

    def __init__(
        self, model: nn.Module, probed: Probed, precision: str, watched: Sequence[nn.Module], shared: Collection[object]
    ) -> None:
        self._model, self._probed, self._precision = model, probed, precision
        self._watched, self._shared = watched, shared
        self.backends: dict[int | None, Backend | None] = {}

    def way(self, live: int | None) -> Way:
        """A way to run that still calls the first `live` watched layers; with None, one that has a backward pass.

        A new back end is checked here, so the watched layers must be running as they are written.
        """
        if live not in self.backends:
            self.backends[live] = self._trusted(live)
        if self.backends[live] is None:
            return self._probed.written if live is None else self.way(None)
        return partial(self._run, live)

    @property
    def is_fixed_graph(self) -> bool:
        """Whether the same operations are known to run for every image."""
        self.way(0)
        return self.backends[0] is not None

    @cached_property
    def _traced(self) -> fx.GraphModule | None:
        with suppress(Exception):  # a model's own code may raise anything when it meets a symbolic tensor
            return None if self._probed.remembers else trace(self._model, set(self._watched))
        return None

    def _trusted(self, live: int | None) -> Backend | None:
        dtype, image = getattr(torch, self._precision), self._probed.image
        with suppress(Exception):  # from the model's code, or from a private kernel that this PyTorch lacks
            if isinstance(self._model, torch.jit.ScriptModule):
                return None
            if live is None:
                backend = tuned(self._model, dtype, image.shape[1], self._shared, self._probed.remembers)
            elif self._traced:
                backend = fused(self._traced, set(self._watched[:live]), dtype, image)
            else:
                return None
            way = partial(self._read, backend)
            if agree(way(image), self._probed.logits, self._precision) and (
                live is not None or self._slopes_agree(way)
            ):
                return backend
        return None

    def _slopes_agree(self, way: Way) -> bool:
        """The gradients at the probe, to within what a few ReLUs that rounding has flipped can do."""
        image, direction = self._probed.image.clone().requires_grad_(), self._probed.logits.cos()
        found, expected = (
            torch.autograd.grad((run(image) * direction).sum(), image)[0] for run in (way, self._probed.written)
        )
        return bool((found - expected).norm() <= SLOPE_ROUNDING[self._precision] * expected.norm())

    def _read(self, backend: Backend, images: Tensor, weights: Weights = None) -> Tensor:
        return self._probed.reading(backend(images, weights), images)

    def _run(self, live: int | None, images: Tensor, weights: Weights = None) -> Tensor:
        if backend := self.backends[live]:
            with suppress(Exception):
                return self._read(backend, images, weights)
        logits = self._probed.written(images, weights)  # if this fails too, the fault was not the back end's
        self.backends[live] = None
        return logits
