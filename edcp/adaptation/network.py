"""A private copy of the caller's model, tuned for speed, whose BatchNorm layers follow a method's rule."""

import copy
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call

from edcp.adaptation.inspection import fingerprint, main_output, require_logits, take_over_batch_norms
from edcp.adaptation.statistics import Enough, Mixed, Moments, Norm, Rule, running, shift_score
from edcp.backends import fusion
from edcp.backends.bands import in_bands, visit_in_bands
from edcp.backends.precision import tune_convolutions
from edcp.backends.tail import Halves, split_off_tail
from edcp.errors import InputError
from edcp.hardware import channels_last
from edcp.networks.padding import padded


class Network:
    def __init__(self, model: nn.Module, device: torch.device, precision: str, activation: str) -> None:
        self.device, self.dtype, self.activation = device, getattr(torch, precision), activation
        self.passes: Counter[str] = Counter()
        self.recordings: dict[Any, Any] = {}
        self.layers: list[Norm] = []
        self.multiple = 1
        self._rule: Rule = running
        self._fused: dict[int, Callable[[Tensor], Any]] = {}
        self._halves: Halves | None = None
        self.module = copy.deepcopy(model).to(device, torch.float32)
        self.fingerprint = fingerprint(model)
        take_over_batch_norms(self.module, self._normalise)
        self.module.eval().requires_grad_(False)

    def __call__(
        self,
        image: Tensor,
        rule: Rule = running,
        *,
        depth: int | None = None,
        weights: dict[str, Tensor] | None = None,
    ) -> Tensor:
        """Float32 logits, with `rule` in the first `depth` BatchNorm layers, and `weights` in place of the model's."""
        self.passes["forward"] += len(image)
        if weights is not None:
            return self._run(lambda x: functional_call(self.module, weights, x, tie_weights=False), image, rule)
        depth = 0 if rule is running else len(self.layers) if depth is None else depth
        # Fused kernels have no backward pass.
        module = self.module if image.requires_grad else self._fused_beyond(depth)
        return self._run(module, image, lambda layer, x: (rule if layer.depth < depth else running)(layer, x))

    def gradient(self, loss: Tensor, learned: Tensor) -> Tensor:
        self.passes["backward"] += 1
        return torch.autograd.grad(loss, learned)[0]

    def visit(self, images: Tensor, mixed: Mixed, depth: int | None = None) -> None:
        """Run just until `mixed` has seen `depth` layers. A visit to all of them counts as a forward pass."""
        depth = depth or len(self.layers)
        self.passes["forward"] += len(images) * (depth == len(self.layers))

        module: Callable[[Tensor], Any] = self.module
        if self._halves and depth == len(self.layers) and mixed.keeps_running_statistics:
            module = partial(self._halves.body, partial(visit_in_bands, self._halves, mixed, self._following))
        with suppress(Enough):
            self._run(module, images, mixed.until(depth))

    def survey(self, images: Tensor, depth: int, share: float = 1.0) -> list[Moments]:
        """The statistics that reach the first `depth` layers, when each mixes in a `share` of them."""
        mixed = Mixed(share)
        self.visit(images, mixed, depth)
        return list(mixed.seen.values())

    def shift(self, images: Tensor) -> float:
        """The shift score at the first layer."""
        return float(shift_score(self.layers[0], self.survey(images, 1)[0]))

    def explore(self, image: Tensor) -> None:
        """Learn from a small input the order of the layers, and what multiple the model needs its sizes to be."""
        order: dict[Norm, int] = {}

        def note(layer: Norm, x: Tensor) -> Tensor:
            order[layer] = x.shape[2:].numel()
            return running(layer, x)

        dims = image.ndim - 2
        # One more than a power of two is divided by no stride.
        shape = (1, image.shape[1], *[65 if dims == 2 else 33] * dims)
        probe = torch.rand(shape, generator=torch.Generator().manual_seed(0)).to(self.device)
        trials = [(probe, 2**power) for power in range(7)] + [(image[:1], 1)]
        for trial, self.multiple in trials:
            try:
                logits = self._run(self.module, trial.detach().requires_grad_().clone(), note)
                break
            except (RuntimeError, ValueError, AssertionError) as error:
                failure = error
        else:
            raise InputError(f"the model cannot take an image of shape {tuple(image.shape)}: {failure}") from failure
        require_logits(logits)
        self.layers, self.out_channels = list(order), logits.shape[1]
        if self.out_channels == 1:
            self.activation = "sigmoid"  # a softmax over one channel is constant
        end = 0
        for depth, layer in enumerate(self.layers):
            start, end = end, end + len(layer.running_mean)
            layer.depth, layer.positions, layer.columns = depth, order[layer], slice(start, end)
        tune_convolutions(self.module, self.dtype, image.shape[1])
        expected = self._run(self.module, trial, running)
        self.traced = fusion.trace(self.module)
        # Tracing can take a branch that real tensors do not.
        if self.traced and not self._run(self.traced, trial, running).allclose(expected, rtol=0.02, atol=1e-3):
            self.traced = None
        if self.traced and self.device.type == "cpu":
            self._halves = split_off_tail(self.traced)

    def _fused_beyond(self, depth: int) -> Callable[[Tensor], Any]:
        if self.traced and depth not in self._fused:
            fuse = partial(fusion.fuse, frozen=set(self.layers[depth:]), dtype=self.dtype)
            if self._halves and depth <= self._halves.layers[0].depth:
                self._fused[depth] = partial(fuse(self._halves.body), partial(in_bands, fuse(self._halves.tail)))
            else:
                self._fused[depth] = fuse(self.traced)
        return self._fused.get(depth, self.module)

    @contextmanager
    def _following(self, rule: Rule) -> Iterator[None]:
        """The model's layers follow `rule`, and compute in the network's precision."""
        outer, self._rule = self._rule, rule
        try:
            with torch.autocast(self.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16):
                yield
        finally:
            self._rule = outer

    def _run(self, module: Callable[[Tensor], Any], image: Tensor, rule: Rule) -> Tensor:
        def forward(x: Tensor) -> Tensor:
            with self._following(rule):
                logits = main_output(module(channels_last(x)))
            if logits.shape[2:] != x.shape[2:]:
                raise InputError(f"an input {tuple(x.shape)} gives an output of another size, {tuple(logits.shape)}")
            return logits

        logits = forward(image) if self.multiple == 1 else padded(forward, image, self.multiple, image.ndim - 2)
        return logits.to(torch.float32, memory_format=torch.contiguous_format)

    def _normalise(self, layer: Norm, x: Tensor) -> Tensor:
        # The first convolution's output reaches its statistics in float32, and is rounded only after them.
        return self._rule(layer, x).to(self.dtype)
