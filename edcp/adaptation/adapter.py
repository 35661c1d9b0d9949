"""The adapter: streams cases through a method, and guards what it has learned."""

import copy
import json
import math
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch import Tensor, nn

from edcp.adaptation import saved_state
from edcp.adaptation.frozen import Frozen
from edcp.adaptation.guard import DROPPED, require_images
from edcp.adaptation.learner import Deliver, Learner
from edcp.adaptation.method import Method, Notes
from edcp.adaptation.network import Network, ordinary_tensors
from edcp.adaptation.options import method_and_options
from edcp.adaptation.ordinary.driver import Driver
from edcp.adaptation.ordinary.frozen import FrozenOrdinary
from edcp.adaptation.parts import Parts, joined
from edcp.errors import InputError
from edcp.networks import outputs
from edcp.quality.assessment import Assessment
from edcp.quality.assessor import Assessor
from edcp.quality.tally import Tally


class Adapter:
    """Streams cases through a method, and holds what that has learned. Made by `adapt`.

    `method`, `options`, `device` and `precision` say what it runs. It serves one thread at a time.
    """

    def __init__(
        self,
        network: Network,
        model: str,
        method: str | type[Method],
        options: dict[str, Any],
        seed: int,
        assessor: Assessor,
    ) -> None:
        build, self.options = method_and_options(method, options)
        self._network, self._learner, self._seed = network, Learner(network, build, self.options), seed
        self.method, self._given = method if isinstance(method, str) else self._learner.name, options
        self.device, self.precision = network.device, network.precision or "float32"
        stored = json.loads(json.dumps(self.options))
        self._identity = saved_state.Identity(self._learner.name, stored, model, network.activation)
        self._assessor = assessor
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
            self._learner.meet(parts[0][None] if isinstance(parts, list | tuple) and parts else parts)
            self._learner.learn(parts, False)

    def predict(self, images: Tensor) -> Tensor:
        """Logits for any slices or windows of the last case. Nothing is learned."""
        with self.all_or_nothing():
            self._learner.meet(images)
            return self._learner.predict(images, lambda logits: logits.to(images.device))

    def assess(self, images: Tensor, logits: Tensor) -> None:
        """After `learn` and `predict`: give the last case's whole images and logits, for its `quality`."""
        require_images(images, ())
        if images[:, 0].shape != logits[:, 0].shape:
            raise InputError(f"the logits {tuple(logits.shape)} are not those of the images {tuple(images.shape)}")
        with ordinary_tensors(self.device):
            (tally := Tally(images, self.activation)).add(logits)
        self._assessor.keep(self._learner.last, tally)

    def unadapted_regions(self, images: Tensor) -> Tensor:
        """The masks of the model as it was given. Nothing is learned."""
        with ordinary_tensors(self.device):
            self._learner.meet(images)
            logits = torch.cat([self._network(image.to(self.device, torch.float32)) for image in images.split(1)])
        return outputs.regions(logits, self.activation).cpu()

    def frozen(self) -> nn.Module:
        """A module of its own that predicts as `predict` does now, in float32."""
        if not self._learner.shape or self._learner.lesson is None:
            raise InputError("there is nothing to freeze before the adapter has met an image")
        with ordinary_tensors(self.device):
            network, image = self._network.copy(None), torch.zeros(self._learner.shape, device=self.device)
            method = self._learner.made(network, torch.Generator(), image)
            method.start(image)
            known = self._learner.lesson.state | self._learner.lesson.found
            return FrozenOrdinary(method, known) if isinstance(method, Driver) else Frozen(method, known)

    @property
    def activation(self) -> str:
        """What the logits are for: `sigmoid` or `softmax`."""
        return self._network.activation

    @property
    def notes(self) -> Notes:
        """What there is to say of the last case. The keys are always the same, and each names a column."""
        return {**self.assessment.notes, "shift": self.shift, **self._said}

    @property
    def quality(self) -> float:
        """The last case's estimated Dice, from 0 to 1 and as a mean over the regions; NaN before its whole mask."""
        return self.assessment.quality

    @property
    def assessment(self) -> Assessment:
        """All that lies behind `quality` and the mark for review."""
        return self._assessor.assessment(self._learner.last)

    @property
    def shift(self) -> float:
        """How far the last case is from the source data, at the first layer; NaN with no source statistics."""
        if self._learner.last is None or not self._network.knows_source:
            return math.nan
        with ordinary_tensors(self.device):
            return self._network.shift(self._learner.last)

    @property
    def new_domain(self) -> bool:
        """Whether the method took the last case as the sign of a new domain."""
        return bool(self._said["new_domain"])

    @property
    def updates(self) -> int:
        """How many cases have changed what it learned."""
        return self._learner.updates

    @property
    def forward_passes(self) -> int:
        """How many images have passed through the model since the last reset."""
        return self._network.passes["forward"]

    @property
    def backward_passes(self) -> int:
        """How many gradients have been taken since the last reset."""
        return self._network.passes["backward"]

    @property
    def parameter_count(self) -> int:
        """How many values the method learns; known after the first image."""
        method, lesson = self._learner.method, self._learner.lesson
        return method.learned_values(lesson.state) if method and lesson else 0

    def reset(self, seed: int | None = None) -> None:
        """Forget all that was learned, and start again from `seed`, or else from the last one."""
        self._seed = self._seed if seed is None else seed
        self._learner.random.manual_seed(self._seed)
        self._network.passes.clear()
        self._learner.forget()

    def state_dict(self) -> dict[str, Tensor]:
        """All that later predictions depend on, as CPU tensors that safetensors can store."""
        counts = (self.updates, self.forward_passes, self.backward_passes)
        saved = saved_state.Saved(self._learner.lesson, self._learner.random, counts, self._learner.shape)
        return saved_state.pack(self._identity._replace(activation=self.activation), saved)

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        """Continue from `state`, which must come from the same model, method and options."""
        saved = saved_state.unpack(self._identity, state)
        with ordinary_tensors(self.device):
            if saved.shape:
                self._learner.meet(torch.zeros(saved.shape))
            lesson = saved.lesson and self._learner.placed(saved.lesson)
        saved_state.require_activation(state, {self._identity.activation, self.activation})
        self.reset(saved.random.initial_seed())
        self._learner.random.set_state(saved.random.get_state())
        self._learner.lesson, self._learner.updates = lesson, saved.counts[0]
        self._network.passes.update(forward=saved.counts[1], backward=saved.counts[2])

    def __deepcopy__(self, _: object) -> "Adapter":
        with ordinary_tensors(self.device):
            network = self._network.copy(self.precision)
        twin = Adapter(network, self._identity.model, self._learner.build, self._given, self._seed, self._assessor)
        twin.method, twin._identity, twin._assessor = self.method, self._identity, copy.copy(self._assessor)
        twin.load_state_dict(self.state_dict())
        lesson = twin._learner.lesson
        twin._learner.last, twin._learner.lesson = self._learner.last, lesson and lesson._replace(notes=self._said)
        return twin

    def __copy__(self) -> "Adapter":
        """Two adapters with one random generator would steer each other."""
        return copy.deepcopy(self)

    def all_or_nothing(self) -> AbstractContextManager[None]:
        """If the block fails, what it taught the adapter is forgotten."""
        return self._learner.all_or_nothing()

    @property
    def _said(self) -> Notes:
        lesson = self._learner.lesson
        return {"new_domain": False, DROPPED: False, **self._learner.build.notes, **(lesson.notes if lesson else {})}

    def _stream(self, images: Tensor, one_case: bool, deliver: Deliver) -> Tensor:
        tally: Tally

        def tallied(logits: Tensor) -> Tensor:
            tally.add(logits)
            return deliver(logits)

        def of_case(parts: Tensor) -> Tensor:
            nonlocal tally
            tally, logits = Tally(parts, self.activation), self._learner.learn(parts, True)
            return self._learner.predict(parts, tallied) if logits is None else tallied(logits)

        with self.all_or_nothing():
            self._learner.meet(images)
            result = of_case(images) if one_case else joined(of_case, images, 1)
        self._assessor.keep(self._learner.last, tally)
        return result
