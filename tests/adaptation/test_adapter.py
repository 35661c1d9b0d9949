"""What holds for every method."""

import copy
import math

import pytest
import torch

import edcp
from edcp.adaptation.network import Network
from tests.adaptation.tiny import LEARNERS, METHODS, adapt, assert_close, assert_same, learned, stream, tiny

each_method = pytest.mark.parametrize("method", METHODS)


@each_method
def test_the_callers_model_images_and_random_state_are_untouched(method, dims, device):
    model, images = tiny(dims).train(), stream(2, dims)
    original, random = copy.deepcopy(model), torch.get_rng_state()
    logits = adapt(model, method, device)(images)
    assert_same(model.state_dict(), original.state_dict())
    assert repr(model) == repr(original) and all(layer.training for layer in model.modules())
    assert all(weight.requires_grad and weight.grad is None and weight.is_contiguous() for weight in model.parameters())
    assert torch.equal(images, stream(2, dims)) and torch.equal(torch.get_rng_state(), random)
    assert (logits.dtype, logits.device, logits.requires_grad) == (torch.float32, images.device, False)


@each_method
def test_a_batch_is_its_images_one_by_one_and_reset_starts_afresh(method, device):
    adapter, images = adapt(tiny(), method, device, seed=1), stream(3)
    together = adapter(images)
    adapter.reset()
    assert adapter.updates == adapter.forward_passes == adapter.backward_passes == 0
    assert_same(torch.cat([adapter(image) for image in images.split(1)]), together, device)
    adapter.reset(seed=2)
    assert_same(adapter(images), adapt(tiny(), method, device, seed=2)(images), device)


def test_regions_are_the_logits_cut(activation, device):
    adapter = adapt(tiny(), "source", device, activation=activation)
    logits = adapter(stream(2))
    expected = logits.sigmoid() > 0.5 if activation == "sigmoid" else (logits == logits.amax(1, keepdim=True))[:, 1:]
    assert torch.equal(adapter.regions(stream(2)), expected)


@each_method
@pytest.mark.parametrize(("call", "bad"), [("__call__", math.nan), ("volume", math.inf)])
def test_a_non_finite_image_is_refused_and_leaves_no_trace(method, call, bad, device):
    adapter, clean, spoilt = adapt(tiny(), method, device), adapt(tiny(), method, device), stream(2)
    spoilt[1, 0, 3, 3] = bad
    for image in stream(2).split(1):
        with pytest.raises(edcp.InputError, match="NaN"):
            getattr(adapter, call)(spoilt)
        assert_same(adapter(image), clean(image), device)
    assert_same(learned(adapter), learned(clean), device)
    assert adapter.updates == clean.updates


@pytest.mark.filterwarnings("ignore:the method gave NaN")
@pytest.mark.parametrize("method", LEARNERS)
def test_a_nan_loss_never_reaches_the_state(method, device, monkeypatch):
    adapter, gradient = adapt(tiny(), method, device), Network.gradient
    adapter(stream(1))
    before = learned(adapter)
    monkeypatch.setattr(Network, "gradient", lambda self, loss, weights: gradient(self, loss * math.nan, weights))
    assert adapter(stream(1)).isfinite().all()
    assert_same(learned(adapter) | {"random": before["random"]}, before)
    assert adapter.updates == 1


def test_a_model_that_gives_nan_is_named(device):
    model = tiny()
    model.head.bias.data[0] = math.nan
    with pytest.raises(edcp.InputError, match="model gives NaN"):
        adapt(model, "tent", device)(stream(1))


@each_method
def test_blank_and_z_scored_images_give_finite_logits(method, dims, device):
    adapter, image = adapt(tiny(dims), method, device), stream(1, dims)
    images = torch.cat([0 * image, 0 * image + 1, (image - image.mean()) / image.std()])
    assert adapter(images).isfinite().all() and adapter.volume(0 * image).isfinite().all()
    assert all(value.isfinite().all() for value in learned(adapter).values())
    assert math.isfinite(adapter.shift)


@each_method
@pytest.mark.parametrize("mode", ["no_grad", "inference_mode", "autocast"])
def test_the_callers_mode_changes_nothing(method, mode, device):
    model, expected = tiny(), adapt(tiny(), method, device)(stream(3))
    with torch.autocast(device, torch.bfloat16) if mode == "autocast" else getattr(torch, mode)():
        adapter = adapt(copy.deepcopy(model), method, device)
        inside = adapter(stream(3)[:2])
    assert_same(torch.cat([inside, adapter(stream(3)[2:])]), expected, device)


def test_the_shift_score_grows_with_the_shift(device):
    adapter, scores = adapt(tiny(), "source", device), []
    assert math.isnan(adapter.shift)
    for gain in (1, 0.7, 0.3):
        adapter(gain * torch.rand(1, 3, 16, 24, generator=torch.Generator().manual_seed(4)))
        scores.append(adapter.shift)
    assert scores == sorted(scores) and scores[0] < 0.1 < scores[1]


def test_the_shift_score_does_not_follow_a_tensor_that_the_caller_reuses():
    adapter, image = adapt(tiny(), "source"), stream(1)
    adapter(image)
    expected = adapter.shift
    image.mul_(5)
    assert adapter.shift == expected


@each_method
@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_goes_on_alone(method, duplicate):
    adapter, images = adapt(tiny(), method, seed=3), stream(4)
    adapter(images[:2])
    twin = duplicate(adapter)
    assert twin.notes == adapter.notes
    expected = adapter(images[2:])
    assert_same(twin(images[2:]), expected)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"method": "tnet"}, "tnet"),
        ({"method": "tent", "learning_rte": 1}, "learning_rte"),
        ({"method": "tent", "learning_rate": -1}, "learning_rate"),
        ({"method": "tent", "learning_rate": math.inf}, "learning_rate"),
        ({"method": "norm", "share": 2}, "share"),
        ({"precision": "float8"}, "float8"),
        ({"device": "abacus"}, "abacus"),
        ({"device": "cuda:99"}, "cuda:99"),
        ({"activation": "tanh"}, "tanh"),
        ({"returns": "masks"}, "masks"),
    ],
)
def test_a_bad_argument_is_named(arguments, named):
    with pytest.raises(edcp.InputError, match=named):
        edcp.adapt(tiny(), **arguments)


@pytest.mark.parametrize("bad", [stream(1).byte(), stream(1).numpy(), stream(1)[0], stream(1)[:0], stream(1)[:, :2]])
def test_what_is_no_batch_for_the_model_is_refused_first_or_later(bad):
    adapter = adapt(tiny(), "source")
    for _ in range(2):
        with pytest.raises(edcp.InputError):
            adapter(bad)
        assert_close(adapter(stream(1)), tiny()(stream(1)))


@pytest.mark.parametrize("method", METHODS)
def test_unadapted_regions_are_the_models_and_leave_the_stream_as_it_was(method):
    model, images = tiny(), stream(4)
    asked, undisturbed = adapt(model, method), adapt(model, method)
    for image in images.split(1):
        assert torch.equal(asked.unadapted_regions(images), adapt(model, "source").regions(images))
        assert_same(asked(image), undisturbed(image))
