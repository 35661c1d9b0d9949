"""Modules whose code does more than call layers in a row."""

import copy
import threading
from collections import namedtuple
from dataclasses import dataclass
from functools import wraps
from types import SimpleNamespace

import pytest
import torch
from torch import nn
from torch.nn.functional import adaptive_avg_pool2d, batch_norm, interpolate
from torch.utils.checkpoint import checkpoint

import edcp
from edcp import InputError
from tests.adaptation.tiny import adapt, assert_close, fitted, noise, seeded, stream

SOURCE = noise(4, 3, 16, 24)


class Plain(nn.Module):
    def __init__(self, norm=nn.BatchNorm2d):
        super().__init__()
        self.stem, self.conv, self.head = nn.Conv2d(3, 8, 3, padding=1), nn.Conv2d(8, 8, 1), nn.Conv2d(8, 2, 1)
        self.norm = norm(8)

    def middle(self, x):
        return self.norm(self.conv(x)).relu()

    def forward(self, x):
        return self.head(self.middle(self.stem(x)))


class Decorated(Plain):
    def __init__(self):
        super().__init__()
        inner = self.forward
        self.forward = lambda x: inner(x)


class Compiled(Plain):
    """Its outer wrapper takes over the compiled function's attributes, and must stay."""

    def __init__(self):
        super().__init__()
        compiled = torch.compile(self.forward, backend="eager")
        self.forward = wraps(compiled)(lambda x: -compiled(x))


class Listed(Plain):
    def __init__(self):
        super().__init__()
        self.steps = {"all": [lambda x: self.conv(x), (lambda x: self.norm(x),)]}

    def middle(self, x):
        conv, (norm,) = self.steps["all"]
        return norm(conv(x))


class OwnEval(Plain):
    gain = 3

    def train(self, mode=True):
        self.gain = 3 if mode else 1
        return super().train(mode)

    def middle(self, x):
        return self.gain * super().middle(x)


class Complex(Plain):
    def __init__(self):
        super().__init__()
        self.filter = nn.Parameter(torch.randn(8, 1, 1, dtype=torch.cfloat))

    def middle(self, x):
        return (super().middle(x).float() * self.filter).imag


class Caching(Plain):
    ramp = None

    def middle(self, x):
        self.ramp = torch.linspace(0, 1, x.shape[-1]) if self.ramp is None else self.ramp
        return super().middle(x) + self.ramp


class Averaging(Plain):
    def __init__(self):
        super().__init__()
        self.register_buffer("level", torch.zeros(()))

    def middle(self, x):
        return super().middle(x) - self.level.add_(1)


class ByKeywordNorm(nn.BatchNorm2d):
    def forward(self, *, module):
        return super().forward(module)


class ByKeyword(Plain):
    def __init__(self):
        super().__init__(ByKeywordNorm)

    def middle(self, x):
        return self.norm(module=self.conv(input=x))


class Twice(Plain):
    def middle(self, x):
        return super().middle(3 * super().middle(x) + 1)


class Attending(Plain):
    def __init__(self):
        super().__init__(lambda width: nn.TransformerEncoderLayer(width, 2, 8, batch_first=True))

    def middle(self, x):
        tokens = self.norm(adaptive_avg_pool2d(x, 4).flatten(2).mT)
        return x + interpolate(tokens.mT.unflatten(2, (4, 4)), x.shape[2:])


class Checkpointed(Plain):
    def __init__(self):
        super().__init__()
        self.use_checkpoint = True

    def middle(self, x):
        return checkpoint(super().middle, x, use_reentrant=False) if self.use_checkpoint else super().middle(x)


class OwnTask(Plain):
    task = SimpleNamespace(activation="relu", output="mask", windows=3)


@pytest.mark.parametrize(
    "build",
    [
        Decorated,
        Compiled,
        Listed,
        OwnEval,
        Complex,
        Caching,
        Averaging,
        ByKeyword,
        Twice,
        Attending,
        Checkpointed,
        OwnTask,
    ],
)
def test_source_is_the_model_and_a_case_is_predicted_alike_by_every_route(build):
    model, images = seeded(build), stream(2)
    expected = torch.cat([seeded(build).eval()(image) for image in images.split(1)])
    assert_close(adapt(model, "source")(images), expected)
    edcp.measure_source(model, SOURCE.split(1))
    for method in ("tent", "vptta"):
        adapter = adapt(model, method, learning_rate=0.05)
        last = adapter(images)[1:]
        assert adapter.updates == 2 and not last.allclose(expected[1:], atol=1e-3)
        for predict in (adapter.predict, adapter.frozen(), copy.deepcopy(adapter).predict):
            assert_close(predict(images[1:]), last)


def test_each_call_of_a_shared_layer_has_its_own_statistics():
    model = fitted(Twice, SOURCE)
    (adapter := adapt(model, "tent")).learn(stream(3))
    assert_close(adapter.predict(stream(3)[:1]), model.train()(stream(3))[:1])


class ActivatedNorm(nn.InstanceNorm2d):
    def forward(self, x):
        return super().forward(x).tanh()


def test_statistics_do_not_replace_a_layer_that_does_more_than_normalise():
    edcp.measure_source(model := Plain(ActivatedNorm), SOURCE.split(1))
    with pytest.raises(InputError, match="statistics to change"):
        adapt(model, "norm")


@dataclass
class Output:
    features: torch.Tensor
    logits: torch.Tensor


@pytest.mark.parametrize("kind", [Output, namedtuple("Output", "features logits")])
def test_outputs_are_found_by_their_fields_names(kind):
    model, images = seeded(Plain).eval(), stream(1)
    expected = model(images)
    model.register_forward_hook(lambda _, __, logits: kind(-logits, logits))
    assert_close(adapt(model, "source")(images), expected)
    assert_close(adapt(model, "source", output="features")(images), -expected)


class Functional(Plain):
    def middle(self, x):
        return batch_norm(x, self.norm.running_mean, self.norm.running_var)


def given(**attributes):
    model = Plain()
    for name, value in attributes.items():
        setattr(model, name, value)
    return model


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (Functional, "never calls them"),
        (lambda: given(middle=torch.Tensor.detach, head=nn.Sequential(nn.BatchNorm2d(8), Detaching())), "gradients"),
        (lambda: given(head=Labelling()), "returns labels"),
        (lambda: given(unused=nn.LazyLinear(2)), "unused.weight is lazy"),
        (lambda: given(lock=threading.Lock()), "copy.deepcopy"),
    ],
)
def test_a_model_that_cannot_be_adapted_is_told_why(build, cause):
    with pytest.raises(InputError, match=cause):
        adapt(build(), "tent")(stream(1))


class Detaching(nn.Module):
    def forward(self, x):
        return x.detach()


class Labelling(nn.Module):
    def forward(self, x):
        return x.argmax(1, keepdim=True)
