"""`check_method` on methods that make each mistake, and on some that make none."""

import copy
import itertools
import math
import re
from typing import ClassVar

import numpy as np
import pytest
import torch

import edcp
from edcp.adaptation.catalogue import method_names
from edcp.adaptation.ordinary.slips import first_slip
from edcp.evaluation.method_check import _network
from edcp.methods.source import Source
from tests.adaptation.ordinary import Tent
from tests.adaptation.tiny import stream, tiny

QUICK = {"dims": [2], "norms": ["batch"], "cases": 3}


class SecondName(Tent):
    def setup(self, image):
        super().setup(image)
        self.teacher = self.model


class SharedWeights(Tent):
    def setup(self, image):
        super().setup(image)
        self.start_weights = self.model.state_dict()


class Overwriting(Source):
    def predict(self, known, images):
        self.network.module[-1].bias.data += 1
        return super().predict(known, images)


class HiddenCount(Tent):
    def setup(self, image):
        super().setup(image)
        self.counter = itertools.count(1)

    def loss(self, logits):
        return super().loss(logits) * next(self.counter)


class OnTheClass(Tent):
    seen: ClassVar = []

    def adapt(self, images):
        self.seen.append(images.mean())
        return super().adapt(images) + sum(self.seen)


class Unseeded(Tent):
    def adapt(self, images):
        return super().adapt(images) + np.random.default_rng().random()


class LogOfZero(Tent):
    def loss(self, logits):
        sure = (1000 * logits).sigmoid()
        return -(sure * sure.log()).mean()


class ZeroSpread(Tent):
    def adapt(self, images):
        return super().adapt(images / images.std())


class NoStep(Tent):
    def adapt(self, images):
        self.loss(self.model(images)).backward()


class Squashed(Tent):
    def adapt(self, images):
        return self.probabilities(super().adapt(images))


class OneAtATime(Tent):
    def adapt(self, images):
        return super().adapt(images[:1])


class Pooling(Tent):
    def forward(self, images):
        return self.model(images) * images.mean()


class Flat(Tent):
    def adapt(self, images):
        _, _, _height, _width = images.shape
        return super().adapt(images)


class Prompted(edcp.Method):
    def setup(self, image):
        self.prompt = torch.nn.Parameter(torch.zeros_like(image))
        self.optimiser = torch.optim.Adam([self.prompt], 0.01)

    def adapt(self, images):
        self.optimiser.zero_grad()
        self.entropy(self.model(images + self.prompt)).mean().backward()
        self.optimiser.step()


class Taught(Tent):
    def setup(self, image):
        super().setup(image)
        self.teacher = copy.deepcopy(self.model)

    def adapt(self, images):
        super().adapt(images)
        return self.teacher(images)


class BackToEvaluation(edcp.Method):
    def adapt(self, images):
        logits = self.model.train()(images)
        self.model.eval()
        return logits


class NeverCleared(Tent):
    def adapt(self, images):
        self.loss(self.model(images)).backward()
        self.optimiser.step()


class HookedPrompt(Prompted):
    def setup(self, image):
        super().setup(image)
        self.model.register_forward_pre_hook(lambda _, given: given[0] + self.prompt)

    def adapt(self, images):
        self.optimiser.zero_grad(set_to_none=False)
        self.entropy(logits := self.model(images)).mean().backward()
        self.optimiser.step()
        return logits


class SeveralNoisySteps(Tent):
    def setup(self, image):
        super().setup(image)
        self.model[0].append(torch.nn.Dropout(0.1).train())

    def adapt(self, images):
        super().adapt(images)
        return super().adapt(images)


class Gathering(Tent):
    def setup(self, image):
        super().setup(image)
        self.count = 0

    def adapt(self, images):
        self.count += 1
        self.loss(logits := self.model.forward(images)).backward()
        if self.count % 3 == 0:
            self.optimiser.step()
            self.model.zero_grad()
        return logits


class GradientsByHand(Tent):
    def adapt(self, images):
        weights = self.optimiser.param_groups[0]["params"]
        for weight, gradient in zip(weights, torch.autograd.grad(self.loss(self.model(images)), weights), strict=True):
            weight.grad = gradient
        self.optimiser.step()


@pytest.mark.parametrize("method", [HookedPrompt, SeveralNoisySteps, Gathering, GradientsByHand])
def test_sound_habits_are_not_taken_for_slips(method):
    adapter = edcp.adapt(_network(2, "batch"), method, device="cpu")
    adapter(images := torch.rand(3, 3, 8, 8, generator=torch.Generator().manual_seed(0)))
    assert first_slip(adapter._learner.method, adapter._learner.lesson.state, images) is None


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (SecondName, "changes its source model: `self.teacher`"),
        (SharedWeights, "changes its source model: `self.start_weights`"),
        (Overwriting, "changes the source model"),
        (HiddenCount, "state does not resume"),
        (OnTheClass, "same seed gives other results"),
        (Unseeded, "same seed gives other results"),
        (LogOfZero, "NaN or infinite values on a stream"),
        (ZeroSpread, "NaN or infinite values on a blank"),
        (NoStep, "never moved a weight"),
        (Squashed, "returns probabilities"),
        (OneAtATime, "fails on a case of several slices.*must return logits"),
        (Prompted, "never reaches `forward`"),
        (Taught, "logits that `forward` would not give"),
        (BackToEvaluation, "logits that `forward` would not give"),
        (NeverCleared, "zero_grad"),
        (Pooling, "depends on the others in its batch"),
    ],
)
def test_a_mistake_is_named_first(method, message):
    with pytest.raises(edcp.InputError) as error:
        edcp.check_method(method, **QUICK)
    assert re.search(message, str(error.value).splitlines()[1])


def test_a_failure_in_3d_is_named_with_its_line_unless_the_method_is_for_2d():
    with pytest.raises(
        edcp.InputError, match=r"mistakes:\n- \[3D batch norm\] .*test_method_check.py:\d+: ValueError.*$"
    ):
        edcp.check_method(Flat, norms=["batch"], cases=3)
    assert edcp.check_method(Flat, dims=[2], cases=3) is None


def test_a_method_for_one_architecture_is_tried_on_it():
    class OfTheStem(Tent):
        def setup(self, image):
            super().setup(image)
            self.initial = torch.ones(1)  # shares a learned weight's memory, but not the model's
            self.gain = torch.nn.Parameter(self.initial)
            self.optimiser.add_param_group({"params": [self.gain]})

        def loss(self, logits):
            return super().loss(self.gain * logits) + self.model.stem[1].weight.square().mean()

    assert edcp.check_method(OfTheStem, model=tiny(), images=stream(3)) is None
    with pytest.raises(edcp.InputError, match=r"\[Tiny\] Its state does not resume"):
        edcp.check_method(HiddenCount, model=tiny(), images=stream(3))
    with pytest.raises(edcp.InputError, match="together with"):
        edcp.check_method(OfTheStem, model=tiny())


def test_the_options_reach_the_method_and_the_process_is_left_alone():
    before = torch.get_rng_state()
    with pytest.raises(edcp.InputError, match="never moved"):
        edcp.check_method(Tent, {"learning_rate": 0}, **QUICK)
    assert torch.equal(torch.get_rng_state(), before)
    with pytest.raises(edcp.InputError, match="learning_rate"):
        edcp.check_method(Tent, {"learning_rate": math.nan})
    with pytest.raises(edcp.InputError, match="dims among"):
        edcp.check_method(Tent, dims=[])


@pytest.mark.parametrize("method", method_names())
def test_the_built_in_methods_pass(method):
    assert edcp.check_method(method, **QUICK) is None
