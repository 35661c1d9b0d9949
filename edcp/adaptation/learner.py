"""One method at work on one network: it is made at the first image, and each of its steps is guarded."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor

from edcp.adaptation.catalogue import canonical_name
from edcp.adaptation.guard import DROPPED, checked, require_images
from edcp.adaptation.method import Lesson, Method, State
from edcp.adaptation.needs import require
from edcp.adaptation.network import Network, ordinary_tensors
from edcp.adaptation.options import instance, is_ordinary
from edcp.adaptation.ordinary.driver import Driver
from edcp.adaptation.parts import Parts, a_few, at_once, joined
from edcp.adaptation.saved_state import placed

Deliver = Callable[[Tensor], Tensor]


class Learner:
    """`shape` is that of the first image, and `last` a few parts of the last case."""

    def __init__(self, network: Network, build: type[Method], options: dict[str, Any]) -> None:
        self.network, self.build, self.options = network, build, options
        self.name, self.random = canonical_name(build), torch.Generator()
        require(self.name, build.needs, network)
        self.method: Method | None = None
        self.shape: tuple[int, ...] = ()
        self.forget()

    def forget(self) -> None:
        self.lesson: Lesson | None = None
        self.last: Tensor | None = None
        self.updates = 0

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        before, random = (self.lesson, self.last, self.updates), self.random.get_state()
        try:
            with ordinary_tensors(self.network.device):
                yield
        except BaseException:
            self.lesson, self.last, self.updates = before
            self.random.set_state(random)
            raise

    def meet(self, images: Any) -> None:
        """Refuse what is not a batch of the model's images. The first batch makes the method."""
        require_images(images, (self.shape[1], len(self.shape) - 2) if self.shape else ())
        if self.method is None:
            image = torch.zeros(images[:1].shape, device=self.network.device)
            self.method, self.shape = self.made(self.network, self.random, image), tuple(image.shape)
            if self.lesson:  # from a state that did not say the images' size
                self.lesson = self.placed(self.lesson)

    def made(self, network: Network, random: torch.Generator, image: Tensor) -> Method:
        network.explore(image)
        require(self.name, self.build.needs, network)
        if is_ordinary(self.build):
            method: Method = Driver(network, random, self.build, self.options)
        else:
            method = instance(self.build, network, random, self.options)
        method.prepare(image)
        return method

    def placed(self, stored: Lesson) -> Lesson:
        if isinstance(self.method, Driver):
            return self.method.placed(stored)
        return placed(stored, self._start(), self.network.device) if self.method else stored

    def learn(self, parts: Parts, predicting: bool) -> Tensor | None:
        """The case's logits, if they come at no extra cost or wait."""
        assert self.method
        before = self.lesson or Lesson(self._start())
        sample = self.method.sample(parts).to(self.network.device, non_blocking=True)
        lesson = self.method.learn(before.state, sample)
        answered = predicting and lesson.logits is not None and len(sample) == len(parts)
        if isinstance(self.method, Driver) and not answered:
            lesson = self.method.surveyed(lesson, sample)
        if len(sample) < len(parts):
            lesson = lesson._replace(logits=None)
        elif predicting and lesson.logits is None and len(sample) <= at_once(sample):
            lesson = lesson._replace(logits=self.method.predict(lesson.state | lesson.found, sample))
        lesson = checked(self.network, before, lesson, sample)
        self.lesson, self.last = lesson._replace(logits=None), a_few(sample)
        self.updates += bool(lesson.trained)
        return lesson.logits

    def predict(self, images: Tensor, deliver: Deliver) -> Tensor:
        def of_part(method: Method, lesson: Lesson, part: Tensor) -> Tensor:
            part = part.detach().to(self.network.device, torch.float32, non_blocking=True, copy=part.is_inference())
            predicted = lesson._replace(logits=method.predict(lesson.state | lesson.found, part))
            kept = checked(self.network, lesson, predicted, part)
            if self.lesson and DROPPED in kept.notes:
                self.lesson = self.lesson._replace(notes={**self.lesson.notes, DROPPED: True})
            assert kept.logits is not None
            return deliver(kept.logits)

        assert self.method
        return joined(partial(of_part, self.method, self.lesson or Lesson(self._start())), images, at_once(images))

    def _start(self) -> State:
        assert self.method
        return self.method.start(torch.zeros(self.shape, device=self.network.device))
