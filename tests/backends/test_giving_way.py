"""A back end that is wrong or fails is never seen to be."""

from collections import Counter

import pytest
import torch

from edcp.adaptation.layers import scales_of
from edcp.backends import graphs
from edcp.backends.kernels import FusedConvolution
from tests.adaptation.tiny import Tiny, adapt, assert_close, seeded, stream, tiny


def broken(*_):
    raise AttributeError("no such kernel")


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("fault", [broken, lambda *_: None], ids=["fails", "wrong"])
def test_a_faulty_fusion_is_not_trusted(fault, precision, monkeypatch):
    monkeypatch.setattr(FusedConvolution, "absorb_after", fault)
    found = adapt(tiny(), "source", precision=precision)(stream(2))
    assert_close(found, tiny()(stream(2)), 5e-4 if precision == "float32" else 0.1)


@pytest.mark.parametrize("method", ["source", "norm"])
def test_a_back_end_that_fails_later_gives_way_for_good(method, monkeypatch):
    adapter, calls = adapt(tiny(), method), []
    expected = adapter(stream(3))
    monkeypatch.setattr(FusedConvolution, "forward", lambda *_: broken(calls.append(1)))
    assert_close(adapter(stream(3)), expected)
    assert len(calls) == 1


def test_a_size_that_the_model_refuses_is_not_held_against_a_back_end():
    adapter = adapt(tiny(), "source")
    assert adapter(stream(1, shape=(3, 15, 9))).shape == (1, 3, 15, 9)
    assert adapter._network.runner.backends[0] is not None


@pytest.mark.parametrize(("replay", "kept"), [(lambda x: x + 1, True), (lambda x: x + 2, False), (broken, False)])
def test_a_recording_is_kept_only_if_it_gives_what_the_function_gives(replay, kept, monkeypatch):
    class Recording:
        def __init__(self, function, tensors):
            function(tensors)

        def __call__(self, tensors):
            return replay(*tensors)

    def function(x):
        recorder.passes["forward"] += 1
        return x + 1

    monkeypatch.setattr(graphs, "Recording", Recording)
    recorder = graphs.Graphs(Counter())
    assert [recorder.call("f", function, (torch.tensor([1.0]) * x,)).item() for x in range(4)] == [1, 2, 3, 4]
    assert recorder.passes["forward"] == 4 and any(recorder.recordings.values()) == kept


def test_a_back_end_with_the_right_logits_and_a_wrong_gradient_is_not_trusted(monkeypatch):
    def skewed(layer, x):
        right = torch.nn.functional.instance_norm(x, weight=layer.weight, bias=layer.bias)
        return right + 3 * (x - x.detach())

    model = seeded(lambda: Tiny(2, torch.nn.InstanceNorm2d))
    sound = adapt(model, "tent", learning_rate=0.02)
    expected = sound(stream(3))
    assert sound._network.runner.backends[None] is not None
    monkeypatch.setattr("edcp.backends.mending.instance_norm", skewed)
    assert_close(adapt(model, "tent", learning_rate=0.02)(stream(3)), expected, 2e-3)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
def test_weights_are_laid_out_for_the_largest_image_and_not_for_the_probe(monkeypatch):
    reorder, sizes = torch.ops.mkldnn._reorder_convolution_weight, []
    noting = lambda *given: sizes.append(given[-1][-1]) or reorder(*given)  # noqa: E731
    monkeypatch.setattr(torch.ops.mkldnn, "_reorder_convolution_weight", noting)
    adapter, images = adapt(tiny(), "source"), stream(2, shape=(3, 96, 96))
    assert_close(adapter(images), tiny()(images))
    assert 96 in sizes
    sizes.clear()
    assert_close(adapter(stream(1)), tiny()(stream(1)))
    assert not sizes


@pytest.mark.parametrize("norm", [torch.nn.BatchNorm2d, torch.nn.InstanceNorm2d])
def test_other_scales_and_shifts_run_fused_and_other_kernels_do_not(norm):
    adapter, images = adapt(seeded(lambda: Tiny(2, norm)), "source"), stream(2)
    own, network = adapter(images), adapter._network
    every = {name: weight * 1.5 + 0.1 for name, weight in network.module.named_parameters()}
    for weights in ({name: every[name] for name in scales_of(network.layers)}, every):
        expected = torch.func.functional_call(network.module, weights, images)
        assert not torch.allclose(expected, own, atol=0.01)
        assert_close(network(images, weights=weights), expected)
        assert all(network.runner.backends.values()) and (None in network.runner.backends) == (weights is every)
        assert_close(adapter(images), own)
