"""`check_method` on methods that make each mistake, and on some that make none."""

import itertools
import math
import re
from typing import ClassVar

import numpy as np
import pytest
import torch

import edcp
from edcp.adaptation.catalogue import method_names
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
