"""What a method sees of the model: a private copy whose layers follow the method's rule."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from itertools import cycle

import torch
from torch import Tensor, nn

from edcp.adaptation.layers import Layer, Moments, Rule, Use, hand_back, scales_of, take_over
from edcp.adaptation.statistics import Noting, as_written, shift_score
from edcp.backends.graphs import Graphs
from edcp.backends.probing import probe
from edcp.backends.runner import Runner
from edcp.backends.written import Way, Weights
from edcp.errors import InputError
from edcp.networks.copying import copied, for_inference, has_hooks
from edcp.networks.returns import Reading


class _Enough(BaseException):
    """Ends a pass once the layers of interest have run. No back end or model may take it for a failure."""


class Network:
    """`mirror` names the axes along which a method may mirror an image. With no `precision`, nothing is rewritten."""

    def __init__(
        self,
        model: nn.Module,
        device: torch.device,
        precision: str | None,
        reading: Reading,
        mirror: tuple[int, ...] | None = None,
    ) -> None:
        self.device, self.precision, self.reading, self.mirror = device, precision, reading, mirror
        self.passes: Counter[str] = Counter()
        self.graphs = Graphs(self.passes)
        self._rule: Rule = as_written
        self._repeated: dict[Layer, list[Layer]] = {}
        self._turns: dict[Layer, Iterator[Layer]] = {}
        self.module = for_inference(model, device)
        self._has_hooks = has_hooks(self.module)
        self._measured = {name: value.to(device) for name, value in getattr(model, "source_statistics", {}).items()}
        self.layers = self._taken = take_over(self.module, self._follow, self._measured)

    @property
    def activation(self) -> str:
        return self.reading.activation

    @property
    def has_batch_norm(self) -> bool:
        return any(layer.is_batch_norm for layer in self.layers)

    @property
    def knows_source(self) -> bool:
        """Whether there are statistics of the source data."""
        return any(layer.is_batch_norm or layer.measured is not None for layer in self.layers)

    def mirrored_axes(self, image: Tensor) -> list[int]:
        """The axes of `image` that may be mirrored, counted from its end. With no task to ask, all may be."""
        dims = image.ndim - 2
        return [axis - dims for axis in range(dims) if self.mirror is None or axis in self.mirror]

    def copy(self, precision: str | None) -> "Network":
        """A network of its own, which has yet to explore."""
        return Network(self.plain(), self.device, precision, self.reading, self.mirror)

    def plain(self) -> nn.Module:
        """A copy of the model that follows no rule."""
        model = copied(self.module, self._taken)
        hand_back(model)
        return model

    def explore(self, image: Tensor) -> None:
        """Learn the order of the layers, and what the model returns. Only the shape of `image` counts."""
        shapes: dict[Layer, torch.Size] = {}
        calls: dict[Layer, list[Layer]] = {}

        def note(layer: Layer, x: Tensor) -> None:
            turns = calls.setdefault(layer, [])
            turns.append(layer.again(len(turns), self._measured) if turns else layer)
            shapes[turns[-1]] = x.shape

        self._repeated = {}
        self.probed = probe(self.module, self.reading, image)
        with self._following(note):
            self.probed.written(self.probed.image)
        self._repeated = {layer: turns for layer, turns in calls.items() if len(turns) > 1}
        self.layers, self.out_channels = list(shapes), self.probed.logits.shape[1]
        if self.out_channels == 1:
            self.reading = replace(self.reading, activation="sigmoid")  # a softmax over one channel is constant
        end = 0
        for depth, (layer, shape) in enumerate(shapes.items()):
            start, end = end, end + shape[1]
            layer.depth, layer.positions, layer.columns = depth, shape[2:].numel(), slice(start, end)

    @cached_property
    def runner(self) -> Runner:
        assert self.precision
        watched = [layer.module for layer in self.layers]
        return Runner(self.module, self.probed, self.precision, watched, self._taken)

    def __call__(
        self, images: Tensor, rule: Rule = as_written, *, depth: int | None = None, weights: Weights = None
    ) -> Tensor:
        """Float32 logits, with `rule` in the first `depth` layers, and `weights` in place of the model's."""
        if not torch.compiler.is_exporting():
            self.passes["forward"] += len(images)
        depth = 0 if rule is as_written else min(len(self.layers), len(self.layers) if depth is None else depth)
        way = self._way(self._live(images, depth, weights))
        return self._run(way, images, lambda layer, x: rule(layer, x) if 0 <= layer.depth < depth else None, weights)

    def gradient(self, loss: Tensor, learned: Tensor) -> Tensor:
        self.passes["backward"] += 1
        try:
            return torch.autograd.grad(loss, learned)[0]
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:
            raise InputError(
                "this method needs gradients, which the model does not give. Does its forward use torch.no_grad, "
                f"detach or gradient checkpointing? {str(error)[:200]}"
            ) from error

    def visit(self, images: Tensor, rule: Noting, depth: int | None = None) -> None:
        """Run just until `rule` has seen `depth` layers. A visit to all of them counts as a forward pass."""
        depth = depth or len(self.layers)
        self.passes["forward"] += len(images) * (depth == len(self.layers))
        # Hooks may gather maps that only the end of a pass clears away.
        last = None if self._has_hooks else self.layers[depth - 1]

        def until_enough(layer: Layer, x: Tensor) -> Use | None:
            use = rule(layer, x) if 0 <= layer.depth < depth else None
            if layer is last:
                raise _Enough
            return use

        with suppress(_Enough):
            # The first layer alone is not worth a second copy of the weights.
            self._run(self._way(None) if depth > 1 else self.probed.written, images, until_enough, None)

    def survey(self, images: Tensor, depth: int | None = None) -> list[Moments]:
        """The statistics that reach the first `depth` layers."""
        self.visit(images, noting := Noting(), depth)
        return list(noting.seen.values())

    def shift(self, images: Tensor) -> float:
        """The shift score at the first layer."""
        return float(shift_score(self.layers[0], self.survey(images, 1)[0]))

    def _live(self, images: Tensor, depth: int, weights: Weights) -> int | None:
        """Fused kernels have no backward pass, and hold the model's own weights but for the live layers' scales."""
        if images.requires_grad or any(each.requires_grad for each in (weights or {}).values()):
            return None
        if weights is None:
            return depth
        return len(self.layers) if weights.keys() <= scales_of(self.layers) else None

    def _way(self, live: int | None) -> Way:
        # A back end that gave way halfway through a pass would upset the count of a repeated layer's calls.
        counting = self._repeated and live != 0
        return self.runner.way(live) if self.precision and not counting else self.probed.written

    def _run(self, way: Way, images: Tensor, rule: Rule, weights: Weights) -> Tensor:
        def forward(part: Tensor) -> Tensor:
            with self._following(rule):
                return way(part, weights)

        if self.probed.takes_batches:
            return self.probed.sizes.run(forward, images)
        return torch.cat([self.probed.sizes.run(forward, image) for image in images.split(1)])

    @contextmanager
    def _following(self, rule: Rule) -> Iterator[None]:
        outer, self._rule = self._rule, rule
        self._turns = {layer: cycle(turns) for layer, turns in self._repeated.items()}
        try:
            yield
        finally:
            self._rule = outer

    def _follow(self, layer: Layer, x: Tensor) -> Use | None:
        return self._rule(next(self._turns[layer]) if layer in self._turns else layer, x)


@contextmanager
def ordinary_tensors(device: torch.device) -> Iterator[None]:
    """Methods need gradients and float32, whatever mode the caller is in."""
    with torch.inference_mode(False), torch.enable_grad(), torch.autocast(device.type, enabled=False):
        yield
