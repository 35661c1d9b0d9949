"""Each baseline against steps worked with torch.optim, at learning rates large enough to show in the logits."""

import copy
import math

import pytest
import torch
from torch.nn.functional import interpolate

import edcp
from tests.adaptation import by_hand
from tests.adaptation.by_hand import descend, entropy, probabilities, soft_loss
from tests.adaptation.tiny import adapt, assert_close, batch_norms, learned, stream, tiny


def scales_and_shifts(*modules):
    return [weight for module in modules for layer in batch_norms(module) for weight in layer.parameters()]


def tent(model, images, activation):
    optimiser = torch.optim.Adam(scales_and_shifts(model.train()), 0.02)
    for image in images:
        yield (logits := model(image))
        descend(optimiser, entropy(logits, activation).mean())


def cotta(student, images, activation, weights):
    teacher, anchor = copy.deepcopy(student.train()), copy.deepcopy(student)
    optimiser = torch.optim.Adam(student.parameters() if weights == "all" else scales_and_shifts(student), 0.02)

    def view(image, scale, axes):
        mode = "bilinear" if image.ndim == 4 else "trilinear"
        seen = teacher(interpolate(image, scale_factor=scale, mode=mode).flip(axes)).flip(axes)
        return interpolate(probabilities(seen, activation), image.shape[2:], mode=mode)

    for image in images:
        yield (logits := teacher(image))
        mean = sum(view(image, scale, axes) for scale in (0.75, 1.0, 1.25) for axes in ([], [-1])) / 6
        unsure = by_hand.outcomes(anchor(image), activation).exp().amax(-1) < 0.9
        assert 0 < unsure.float().mean() < 1
        target = torch.where(unsure, mean, probabilities(logits, activation)).detach()
        descend(optimiser, soft_loss(student(image), target, activation))
        for slow, fast in zip(teacher.parameters(), student.parameters(), strict=True):
            slow.data = 0.7 * slow.data + 0.3 * fast.data


def sar(model, images, activation):
    weights = scales_and_shifts(model.train().stem, model.up)
    optimiser, margin = torch.optim.SGD(weights, 0.5, momentum=0.9), 0.4 * math.log(3 if activation == "softmax" else 2)
    for image in images:
        yield (logits := model(image))
        first, nearby = entropy(logits, activation), copy.deepcopy(model)
        uphill = torch.autograd.grad(first[first < margin].mean(), weights)
        moved = scales_and_shifts(nearby.stem, nearby.up)
        for weight, gradient in zip(moved, uphill, strict=True):
            weight.data += 0.05 * gradient / torch.cat(uphill).norm()
        second = entropy(nearby(image), activation)[first < margin]
        for weight, gradient in zip(weights, torch.autograd.grad(second[second < margin].mean(), moved), strict=True):
            weight.grad = gradient
        optimiser.step()


def grata(model, images, activation):
    weights = scales_and_shifts(model.train())
    optimiser, plane = torch.optim.Adam(weights), (-2, -1)
    for image in images:
        first, ahead = torch.autograd.grad(entropy(model(image), activation).mean(), weights), copy.deepcopy(model)
        for weight, gradient in zip(scales_and_shifts(ahead), first, strict=True):
            weight.data -= gradient
        views = [ahead(image.flip(axis)).flip(axis) for axis in plane]
        views += [ahead(image.rot90(turns, plane)).rot90(-turns, plane) for turns in range(4)]
        target = sum(probabilities(view, activation) for view in views).detach() / 6
        second = torch.autograd.grad(soft_loss(ahead(image.sqrt()), target, activation), scales_and_shifts(ahead))
        for weight, gradient in zip(weights, second, strict=True):
            weight.grad = gradient
        cosine = torch.cosine_similarity(torch.cat(first), torch.cat(second), 0).item()
        optimiser.param_groups[0]["lr"] = 0.05 * (1 + cosine) ** 2 / 4
        optimiser.step()
        yield model(image)


def vptta(model, images, bank_size, neighbours):
    axes = tuple(range(2, images[0].ndim))
    centre = (..., *(slice(length // 2 - 2, length // 2 + 3) for length in images[0].shape[2:]))
    prompt, bank = torch.ones_like(images[0][centre]).requires_grad_(), []
    optimiser = torch.optim.Adam([prompt], 0.05, (0.9, 0.99))

    def prompted(spectrum):
        gain = torch.ones(spectrum.shape)
        gain[centre] = prompt
        scaled = torch.polar(spectrum.abs() * gain, spectrum.angle())
        return torch.fft.ifftn(torch.fft.ifftshift(scaled, axes), dim=axes).real

    for number, image in enumerate(images, 1):
        spectrum, share = torch.fft.fftshift(torch.fft.fftn(image, dim=axes), axes), by_hand.warm_up_share(number)
        key = spectrum.abs()[centre].flatten()
        prompt.data = torch.ones_like(prompt)
        if len(bank) >= neighbours:
            keys, prompts = map(torch.stack, zip(*bank[-bank_size:], strict=True))
            cosines, nearest = torch.cosine_similarity(keys, key[None]).topk(neighbours)
            prompt.data = torch.tensordot((cosines / 0.2).softmax(0), prompts[nearest], 1)
        descend(optimiser, by_hand.mixed(model, prompted(spectrum), share)[1])
        bank.append((key, prompt.detach().clone()))
        yield by_hand.mixed(model, prompted(spectrum), share)[0]


@pytest.fixture
def compare(dims, activation, device):
    def check(method, oracle, count=4, **options):
        images = stream(count, dims)
        adapter = adapt(tiny(dims), method, device, activation=activation, **options)
        expected = torch.cat(list(oracle(tiny(dims), images.split(1), activation)))
        assert_close(adapter(images), expected, 2e-3)
        assert adapter.updates == count
        idle = adapt(tiny(dims), method, device, activation=activation, **options | {"learning_rate": 0})
        assert (idle(images) - expected).abs().max() > 0.05
        return adapter

    return check


def test_tent(compare):
    adapter = compare("tent", tent, learning_rate=0.02)
    assert (adapter.forward_passes, adapter.backward_passes, adapter.parameter_count) == (4, 4, 64)


@pytest.mark.parametrize("weights", ["affine", "all"])
def test_cotta(compare, weights, dims):
    options = {"learning_rate": 0.02, "smoothing": 0.7, "restore": 0, "weights": weights}
    adapter = compare("cotta", lambda *arguments: cotta(*arguments, weights), 3, **options)
    assert adapter.parameter_count == (sum(map(torch.numel, tiny(dims).parameters())) if weights == "all" else 64)


def test_sar_with_its_last_stage_frozen(compare):
    adapter = compare("sar", sar, learning_rate=0.5)
    assert (adapter.forward_passes, adapter.backward_passes, adapter.parameter_count) == (8, 8, 32)


def test_grata(compare, monkeypatch):
    monkeypatch.setattr("edcp.methods.grata.restyle", lambda image, _: image.sqrt())
    assert compare("grata", grata, learning_rate=0.05).backward_passes == 8


def test_vptta(compare, dims):
    adapter = compare("vptta", lambda model, images, _: vptta(model, images, 3, 2), 6, bank_size=3, neighbours=2)
    assert adapter.parameter_count == {2: 75, 3: 125}[dims]


def test_vptta_on_odd_sizes(device):
    model, images = tiny().stem, stream(2, shape=(3, 13, 17))
    assert_close(adapt(model, "vptta", device)(images), torch.cat(list(vptta(model, images.split(1), 40, 16))), 2e-3)


@pytest.mark.parametrize("method", ["tent", "cotta", "sar", "grata"])
def test_a_learning_rate_of_zero_leaves_the_images_own_statistics(method, device):
    expected = torch.cat([tiny().train()(image) for image in stream(3).split(1)])
    assert_close(adapt(tiny(), method, device, learning_rate=0)(stream(3)), expected)


@pytest.mark.parametrize("restore", [0, 0.3, 1])
def test_cotta_returns_a_share_of_weights_to_the_source(restore, device):
    adapter = adapt(tiny(), "cotta", device, weights="all", learning_rate=0.01, restore=restore)
    adapter(stream(1))
    source = torch.cat([weight.flatten() for weight in tiny().parameters()])
    assert (learned(adapter)["state.learned"] == source).float().mean().item() == pytest.approx(restore, abs=0.05)


def test_sar_starts_again_when_its_loss_collapses(device):
    image, adapter = stream(1), adapt(tiny(), "sar", device, learning_rate=2, collapse=0.8)
    first, *later = adapter(image.repeat(15, 1, 1, 1))
    fresh = [torch.allclose(logits, first, atol=1e-4) for logits in later]
    assert any(fresh) and not fresh[0]


def test_sar_learns_nothing_without_a_reliable_pixel(device):
    model = tiny()
    model.head.weight.data *= 0.01
    adapter = adapt(model, "sar", device, learning_rate=1)
    assert_close(*adapter(stream(1).repeat(2, 1, 1, 1)), 1e-5)
    assert adapter.updates == 0


@pytest.mark.parametrize(("share", "layers"), [(0.4, None), (1.0, 2), (0.0, None), (1.0, 0), (0.7, 99)])
def test_norm(dims, share, layers, device):
    model, images = tiny(dims), stream(3, dims)
    adapter = adapt(model, "norm", device, share=share, layers=layers)
    expected = [by_hand.mixed(model, image, share, layers)[0] for image in images.split(1)]
    assert_close(adapter(images), torch.cat(expected))
    assert adapter.updates == adapter.backward_passes == adapter.parameter_count == 0


@pytest.mark.parametrize(("share", "layers"), [(0.4, None), (1.0, 2), (1.0, 0)])
def test_norm_with_a_whole_volumes_statistics(share, layers, device):
    model, slices = tiny(), stream(5)
    adapter = adapt(model, "norm", device, share=share, layers=layers, scope="volume")
    assert_close(adapter.volume(slices), by_hand.mixed(model, slices, share, layers)[0])
    assert_close(adapter(slices[:1]), by_hand.mixed(model, slices[:1], share, layers)[0])


def test_source_is_the_model_in_evaluation_mode(dims, device):
    images = stream(3, dims)
    assert_close(adapt(tiny(dims).train(), "source", device)(images), tiny(dims)(images))


def test_background_finds_nothing(dims, activation, device):
    images = stream(2, dims)
    masks = adapt(tiny(dims), "background", device, activation=activation).regions(images)
    assert masks.shape == (2, 3 if activation == "sigmoid" else 2, *images.shape[2:])
    assert not masks.any()


@pytest.mark.parametrize(
    ("method", "published"),
    [
        ("edcp", {"rate": 0.01, "learning_rate": 0.05, "bank_size": 10, "threshold": 0.95, "warm_up": False}),
        ("norm", {"share": 0.4, "layers": None}),
        ("tent", {"learning_rate": 1e-4}),
        ("cotta", {"learning_rate": 1e-4, "smoothing": 0.999, "restore": 0.01, "threshold": 0.9, "weights": "affine"}),
        ("sar", {"learning_rate": 1e-4, "radius": 0.05}),
        ("vptta", {"learning_rate": 0.05, "bank_size": 40, "neighbours": 16}),
        ("grata", {"learning_rate": 1e-4}),
    ],
)
def test_the_defaults_are_the_published_ones(method, published):
    assert published.items() <= adapt(tiny(), method).options.items()


@pytest.mark.parametrize("method", ["cotta", "grata"])
@pytest.mark.parametrize("mirror", [(), (0,), (1,), (0, 1)])
def test_views_mirror_only_the_axes_that_the_task_allows(method, mirror):
    model, directions = tiny(), set()
    model.task = edcp.Task(
        regions={"a": [1], "b": [2]}, activation="softmax", mirror=mirror, preprocessing={"size": [16, 16]}
    )
    slope = (torch.arange(16.0)[:, None] + torch.arange(16.0)).expand(1, 3, 16, 16) / 32

    def note(_, inputs):
        directions.update(axis for axis in (0, 1) if inputs[0].diff(dim=axis + 2).mean() < -0.01)

    model.register_forward_pre_hook(note)
    adapt(model, method)(slope)
    assert directions == set(mirror[-1:] if method == "cotta" else mirror)
