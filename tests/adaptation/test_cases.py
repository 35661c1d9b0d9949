"""A patient of many slices or windows is one case, and what was learned can be frozen."""

import copy
import io

import pytest
import torch

import edcp
from tests.adaptation.tiny import LEARNERS, METHODS, adapt, assert_close, assert_same, learned, stream, tiny


@pytest.fixture
def small_samples(monkeypatch):
    monkeypatch.setattr("edcp.adaptation.parts.SAMPLE_PARTS", 2)
    monkeypatch.setattr("edcp.adaptation.parts.PIXELS_AT_ONCE", 800)


@pytest.mark.parametrize("method", METHODS)
def test_predicting_a_case_again_gives_the_same_and_teaches_nothing(method, dims, device):
    adapter = adapt(tiny(dims), method, device)
    for case in stream(6, dims).split([1, 3, 2]):
        logits, before = adapter.volume(case), learned(adapter)
        assert_close(torch.cat([adapter.predict(part) for part in case.split(1)]), logits, 2e-3)
        assert_same(learned(adapter), before)


@pytest.mark.parametrize("method", LEARNERS)
def test_a_volume_is_learned_from_once(method, small_samples, device):
    whole, apart, slices = adapt(tiny(), method, device), adapt(tiny(), method, device), stream(7)
    logits = whole.volume(slices)
    apart.learn(list(slices))
    assert whole.updates == apart.updates == 1
    assert_close(apart.predict(slices), logits, 5e-3)


def test_tent_gives_every_slice_the_samples_statistics_and_the_weights_before_its_step(small_samples):
    model, slices = tiny(), stream(8)
    expected = copy.deepcopy(model)
    for layer in expected.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):

            def take(layer, inputs):
                layer.running_var, layer.running_mean = torch.var_mean(
                    inputs[0][[2, 6]].detach(), (0, 2, 3), correction=0
                )

            layer.register_forward_pre_hook(take)
    assert_close(adapt(model, "tent", learning_rate=0.5).volume(slices), expected(slices))


def test_before_any_case_the_prediction_is_the_models():
    assert_close(adapt(tiny(), "tent").predict(stream(2)), tiny()(stream(2)))
    with pytest.raises(edcp.InputError, match="nothing to freeze"):
        adapt(tiny(), "tent").frozen()


@pytest.mark.parametrize("method", METHODS)
def test_frozen_is_a_module_of_its_own_that_exports(method, dims):
    adapter, (first, later, other) = adapt(tiny(dims), method), stream(6, dims).split(2)
    adapter(first)
    expected, frozen = adapter.predict(other), adapter.frozen()
    adapter(later)
    torch.save(frozen.train(), file := io.BytesIO())
    file.seek(0)
    for module in (frozen, torch.load(file, weights_only=False), torch.export.export(frozen, (first,)).module()):
        assert_close(module(other), expected)


@pytest.mark.parametrize(("method", "dims"), [("tent", 2), ("vptta", 2), ("edcp", 2), ("edcp", 3), ("edcp-plus", 2)])
def test_onnx_runs_a_frozen_adapter(method, dims):
    adapter, (first, other) = adapt(tiny(dims), method), stream(2, dims).split(1)
    adapter(first)
    program = torch.onnx.export(adapter.frozen(), (first,), dynamo=True, verbose=False)
    assert_close(program(other)[0], adapter.predict(other))
