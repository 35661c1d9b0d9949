"""The adapter: streams cases through a method, and guards what it has learned."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, Literal

import torch
from torch import Tensor, nn

from edcp.adaptation import saved_state
from edcp.adaptation.catalogue import DEFAULT_METHOD
from edcp.adaptation.frozen import Frozen
from edcp.adaptation.guard import checked, require_images
from edcp.adaptation.method import Lesson, Method, Notes
from edcp.adaptation.needs import LAYERS
from edcp.adaptation.network import Network, ordinary_tensors
from edcp.adaptation.options import method_and_options
from edcp.adaptation.parts import Parts, a_few, at_once
from edcp.errors import InputError
from edcp.hardware import choose_device, choose_precision
from edcp.networks import outputs
from edcp.networks.copying import fingerprint, unwrapped
from edcp.networks.returns import reading_of

Deliver = Callable[[Tensor], Tensor]


def adapt(
    model: nn.Module,
    method: str = DEFAULT_METHOD,
    *,
    seed: int = 0,
    device: str | torch.device | None = None,
    precision: str = "auto",
    activation: str | None = None,
    output: int | str | None = None,
    returns: Literal["logits", "probabilities"] | None = None,
    mirror: Sequence[int] | None = None,
    **options: Any,
) -> "Adapter":
    """Wrap a copy of `model`, any 2D or 3D segmentation network, so that each call adapts and predicts.

    `device` is CUDA where present, and `precision` bfloat16 where it is native. A saved model's task says the rest.
    `activation` is `sigmoid` or `softmax`: ResUNet34 and any single output are sigmoid, and others default to softmax.
    `output` picks one of several outputs, and `returns` says what it holds. `mirror` names the axes that a method may
    mirror.
    """
    chosen, inner = choose_device(device), unwrapped(model)
    described = model if hasattr(model, "task") else inner
    reading = reading_of(described, activation, output, returns)
    axes = getattr(getattr(described, "task", None), "mirror", None) if mirror is None else tuple(mirror)
    with ordinary_tensors(chosen):
        network = Network(inner, chosen, choose_precision(precision, chosen), reading, axes)
    return Adapter(network, fingerprint(inner), method, options, seed)


class Adapter:
    """Made by `adapt`. `updates` counts the cases that changed what it learned."""

    def __init__(self, network: Network, model: str, method: str, options: dict[str, Any], seed: int) -> None:
        self.method, self.device, self.precision = method, network.device, network.precision or "float32"
        self._build, self.options = method_and_options(method, options)
        for need in (LAYERS, *self._build.needs) if self._build.needs else ():
            if not need.is_met(network):
                raise InputError(f"{method} needs {need.what}")
        self._identity = saved_state.Identity(method, self.options, model, network.activation)
        self._network, self._random, self._seed = network, torch.Generator(), seed
        self._method: Method | None = None
        self._shape: tuple[int, ...] = ()  # of the first image
        self.reset()

    def __call__(self, images: Tensor) -> Tensor:
        """Logits (N, K, *size) for images (N, C, *size). Each is a case, and they are streamed one after another."""
        return self._stream(images, False, lambda logits: logits.to(images.device))

    def volume(self, slices: Tensor) -> Tensor:
        """The same for one patient's slices (S, C, H, W) or windows, which together are one case."""
        return self._stream(slices, True, lambda logits: logits.to(slices.device))

    def regions(self, images: Tensor, volume: bool = False) -> Tensor:
        """As a call, or `volume`, but giving a boolean mask for each region, on the CPU."""
        return self._stream(images, volume, lambda logits: outputs.regions(logits, self.activation).cpu())

    def learn(self, parts: Parts) -> None:
        """Learn once from a case's slices or windows: a batch, or a list of tensors (C, *size)."""
        with self.all_or_nothing():
            self._require(parts[0][None] if isinstance(parts, list | tuple) and parts else parts)
            self._learn(parts, False)

    def predict(self, images: Tensor) -> Tensor:
        """Logits for any slices or windows of the last case. Nothing is learned."""
        with self.all_or_nothing():
            self._require(images)
            return self._predict(images, lambda logits: logits.to(images.device))

    def unadapted_regions(self, images: Tensor) -> Tensor:
        """The masks of the model as it was given. Nothing is learned."""
        with ordinary_tensors(self.device):
            self._require(images)
            logits = torch.cat([self._network(image.to(self.device, torch.float32)) for image in images.split(1)])
        return outputs.regions(logits, self.activation).cpu()

    def frozen(self) -> nn.Module:
        """A module of its own that predicts as `predict` does now, in float32."""
        if not self._shape or self._lesson is None:
            raise InputError("there is nothing to freeze before the adapter has met an image")
        with ordinary_tensors(self.device):
            network, image = self._network.copy(None), torch.zeros(self._shape, device=self.device)
            method = self._made(network, torch.Generator(), image)
            method.start(image)
            return Frozen(method, self._lesson.state | self._lesson.found)

    @property
    def activation(self) -> str:
        return self._network.activation

    @property
    def notes(self) -> Notes:
        """What there is to say of the last case. The keys are always the same, and each names a column."""
        return {"shift": self.shift, **self._said}

    @property
    def shift(self) -> float:
        """How far the last case is from the source data, at the first layer; NaN with no source statistics."""
        if self._last is None or not self._network.knows_source:
            return math.nan
        with ordinary_tensors(self.device):
            return self._network.shift(self._last)

    @property
    def new_domain(self) -> bool:
        """Whether the method took the last case as the sign of a new domain."""
        return bool(self._said["new_domain"])

    @property
    def forward_passes(self) -> int:
        return self._network.passes["forward"]

    @property
    def backward_passes(self) -> int:
        return self._network.passes["backward"]

    @property
    def parameter_count(self) -> int:
        """How many values the method learns; known after the first image."""
        return self._method.learned_values(self._lesson.state) if self._method and self._lesson else 0

    def reset(self, seed: int | None = None) -> None:
        """Forget all that was learned."""
        self._seed = self._seed if seed is None else seed
        self._random.manual_seed(self._seed)
        self._network.passes.clear()
        self._lesson: Lesson | None = None
        self._last: Tensor | None = None
        self.updates = 0

    def state_dict(self) -> dict[str, Tensor]:
        """All that later predictions depend on, as CPU tensors that safetensors can store."""
        counts = (self.updates, self.forward_passes, self.backward_passes)
        saved = saved_state.Saved(self._lesson, self._random, counts, self._shape)
        return saved_state.pack(self._identity._replace(activation=self.activation), saved)

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        """Continue from `state`, which must come from the same model, method and options."""
        saved = saved_state.unpack(self._identity, state)
        lesson = saved.lesson
        with ordinary_tensors(self.device):
            if saved.shape:
                self._prepare(torch.zeros(saved.shape))
            if lesson and self._method:
                lesson = saved_state.placed(lesson, self._start(), self.device)
        saved_state.require_activation(state, {self._identity.activation, self.activation})
        self.reset(saved.random.initial_seed())
        self._random.set_state(saved.random.get_state())
        self._lesson, self.updates = lesson, saved.counts[0]
        self._network.passes.update(forward=saved.counts[1], backward=saved.counts[2])

    def __deepcopy__(self, _: object) -> "Adapter":
        with ordinary_tensors(self.device):
            network = self._network.copy(self.precision)
        twin = Adapter(network, self._identity.model, self.method, self.options, self._seed)
        twin._identity = self._identity
        twin.load_state_dict(self.state_dict())
        twin._last, twin._lesson = self._last, twin._lesson and twin._lesson._replace(notes=self._said)
        return twin

    def __copy__(self) -> "Adapter":
        """Two adapters with one random generator would steer each other."""
        return copy.deepcopy(self)

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """If the block fails, what it taught the adapter is forgotten."""
        before, random = (self._lesson, self._last, self.updates), self._random.get_state()
        try:
            with ordinary_tensors(self.device):
                yield
        except BaseException:
            self._lesson, self._last, self.updates = before
            self._random.set_state(random)
            raise

    @property
    def _said(self) -> Notes:
        return {"new_domain": False, **self._build.notes, **(self._lesson.notes if self._lesson else {})}

    def _require(self, images: Any) -> None:
        require_images(images, (self._shape[1], len(self._shape) - 2) if self._shape else ())
        self._prepare(images[:1])

    def _prepare(self, image: Tensor) -> None:
        if self._method is None:
            self._method = self._made(self._network, self._random, torch.zeros(image.shape, device=self.device))
            self._shape = tuple(image.shape)
            if self._lesson:  # from a state that did not say the images' size
                self._lesson = saved_state.placed(self._lesson, self._start(), self.device)

    def _made(self, network: Network, random: torch.Generator, image: Tensor) -> Method:
        network.explore(image)
        method = self._build(network, random, **self.options)
        method.prepare(image)
        return method

    def _start(self) -> dict[str, Tensor]:
        assert self._method
        return self._method.start(torch.zeros(self._shape, device=self.device))

    def _stream(self, images: Tensor, one_case: bool, deliver: Deliver) -> Tensor:
        def of_case(parts: Tensor) -> Tensor:
            logits = self._learn(parts, True)
            return self._predict(parts, deliver) if logits is None else deliver(logits)

        with self.all_or_nothing():
            self._require(images)
            return of_case(images) if one_case else _joined(of_case, images, 1)

    def _learn(self, parts: Parts, predicting: bool) -> Tensor | None:
        """The case's logits, if they come at no extra cost or wait."""
        assert self._method
        before = self._lesson or Lesson(self._start())
        sample = self._method.sample(parts).to(self.device, non_blocking=True)
        lesson = self._method.learn(before.state, sample)
        if len(sample) < len(parts):
            lesson = lesson._replace(logits=None)
        elif predicting and lesson.logits is None and len(sample) <= at_once(sample):
            lesson = lesson._replace(logits=self._method.predict(lesson.state | lesson.found, sample))
        lesson = checked(self._network, before, lesson, sample)
        self._lesson, self._last = lesson._replace(logits=None), a_few(sample)
        self.updates += bool(lesson.trained)
        return lesson.logits

    def _predict(self, images: Tensor, deliver: Deliver) -> Tensor:
        def of_part(method: Method, lesson: Lesson, part: Tensor) -> Tensor:
            part = part.detach().to(self.device, torch.float32, non_blocking=True, copy=part.is_inference())
            predicted = lesson._replace(logits=method.predict(lesson.state | lesson.found, part))
            logits = checked(self._network, lesson, predicted, part).logits
            assert logits is not None
            return deliver(logits)

        assert self._method
        return _joined(partial(of_part, self._method, self._lesson or Lesson(self._start())), images, at_once(images))


def _joined(function: Callable[[Tensor], Tensor], images: Tensor, count: int) -> Tensor:
    """`function` of `count` images at a time, with no second copy of the results."""
    for start in range(0, len(images), count):
        result = function(images[start : start + count])
        if len(result) == len(images):
            return result
        if start == 0:
            results = result.new_empty(len(images), *result.shape[1:])
        results[start : start + count] = result
    return results
