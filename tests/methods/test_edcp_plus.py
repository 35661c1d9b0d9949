"""edcp-plus on small networks that were taught to find a bright disc, and its parts against plain formulas."""

import functools

import numpy as np
import pytest
import torch
from scipy import ndimage
from torch import nn
from torch.nn.functional import cross_entropy

from edcp.methods.parts import judge, tones
from edcp.methods.parts.warps import unzoomed, warped
from tests.adaptation import by_hand
from tests.adaptation.tiny import Tiny, adapt, assert_close, learned, noise, seeded, stream, tiny

SIDE = 24
NO_CORRECTIONS = {"statistics": False, "tones": False, "zooms": False}


def discs(count, seed):
    """Pictures (N, 3, H, W) and their masks (N, H, W)."""
    centres = 9 + 6 * noise(2, count, 1, 1, seed=seed)
    masks = (torch.arange(SIDE)[:, None] - centres[0]) ** 2 + (torch.arange(SIDE) - centres[1]) ** 2 < 36
    return 0.2 + 0.5 * masks[:, None] + 0.2 * noise(count, 3, SIDE, SIDE, seed=seed), masks


@functools.cache
def trained(norm=nn.BatchNorm2d):
    model, (images, masks) = seeded(lambda: Tiny(2, norm)), discs(8, 0)
    model.head = seeded(lambda: nn.Conv2d(8, 2, 1))
    optimiser = torch.optim.Adam(model.parameters(), 0.03)
    for _ in range(40):
        by_hand.descend(optimiser, cross_entropy(model(images), masks.long()))
    torch.optim.swa_utils.update_bn([images], model)
    return model.eval()


def dice(adapter, images, masks):
    found = adapter.regions(images)[:, 0]
    return float(2 * (found & masks).sum() / (found.sum() + masks.sum()))


def noted(adapter, images, name):
    return [adapter(image) is not None and adapter.notes[name] for image in images.split(1)]


def test_a_dimmed_domain_is_recovered_and_then_costs_two_passes_a_case(device):
    (images, masks), adapter = discs(12, 1), adapt(trained(), "edcp-plus", device)
    assert dice(adapt(trained(), "source"), 0.55 * images, masks) < 0.7 < 0.95 < dice(adapter, 0.55 * images, masks)
    before = adapter.forward_passes
    assert all("statistics" in done for done in noted(adapter, 0.55 * images[:4], "done"))
    assert adapter.forward_passes == before + 8 and 3 <= adapter.updates <= 6


def test_its_own_domain_is_soon_left_exactly_as_it_is_and_another_is_still_studied(device):
    (images, _), adapter = discs(10, 1), adapt(trained(), "edcp-plus", device)
    assert noted(adapter, images[:3], "studied") == [True] * 3
    adapter(images[3:8])
    before = adapter.forward_passes
    assert_close(adapter(images[8:]), trained()(images[8:]))
    assert adapter.forward_passes == before + 2 and adapter.notes["done"] == "nothing"
    assert noted(adapter, 0.55 * images[:1], "studied") == [True]
    assert noted(adapter, images[:1], "done") == ["nothing"]


def test_thorough_studies_every_case():
    assert all(noted(adapt(trained(), "edcp-plus", thorough=True), discs(6, 1)[0], "studied"))


def test_nothing_is_invented_where_the_model_has_no_doubt_that_there_is_nothing():
    model = tiny()
    model.head.bias.data[0] += 1000
    adapter = adapt(model, "edcp-plus")
    assert not adapter.regions(stream(3)).any() and adapter.forward_passes == 3


def test_with_no_corrections_it_is_the_model(dims, activation):
    found = adapt(tiny(dims), "edcp-plus", activation=activation, **NO_CORRECTIONS)(stream(5, dims))
    assert_close(*(by_hand.probabilities(each, activation) for each in (found, tiny(dims)(stream(5, dims)))))


def test_a_network_without_batch_norm_learns_from_a_studied_volume_and_keeps_no_image(device):
    model, slices = trained(nn.InstanceNorm2d), noise(6, 3, SIDE, SIDE) * discs(6, 1)[0]
    adapter = adapt(model, "edcp-plus", device, tolerance=0)
    adapter.volume(slices)
    assert adapter.backward_passes == 8 and adapter.parameter_count == 64
    logits = adapter.volume(slices)
    assert "self-taught" in adapter.notes["done"]
    assert_close(adapter.predict(slices), logits, 5e-3)
    assert max(value.numel() for name, value in learned(adapter).items() if name != "random") < SIDE * SIDE
    resumed = adapt(model, "edcp-plus", device, tolerance=0)
    resumed.load_state_dict(adapter.state_dict())
    assert_close(resumed.volume(slices), adapter.volume(slices), 5e-3)
    assert_close(adapter.frozen()(slices.to(device)), adapter.predict(slices), 5e-3)


def test_a_script_gets_the_corrections_that_need_no_layers():
    adapter = adapt(torch.jit.script(tiny()), "edcp-plus")
    adapter(stream(1))
    assert adapter.notes["studied"] and adapter.forward_passes == 7


@pytest.mark.parametrize(("mirror", "expected"), [(None, set()), ((), set()), ((1,), {-1}), ((0, 1), {-2, -1})])
def test_only_the_axes_that_were_named_are_mirrored(mirror, expected):
    """The model sees a ramp that rises along both axes, which no tone or zoom can turn round."""
    model, falling = nn.Conv2d(1, 1, 1), set()

    def note(_, inputs):
        falling.update(axis for axis in (-2, -1) if (inputs[0].diff(dim=axis) < -1e-4).all())

    model.register_forward_pre_hook(note)
    adapt(model, "edcp-plus", mirror=mirror, steps=0)((torch.arange(8.0)[:, None] + torch.arange(8.0))[None, None] / 14)
    assert falling == expected


def test_a_mirrored_trial_is_turned_back():
    images, masks = discs(3, 2)
    adapter = adapt(trained(), "edcp-plus", mirror=(0, 1), temperature=1000)
    assert dice(adapter, images, masks) > 0.95


def test_own_statistics_must_win_by_a_margin_only_near_the_source():
    image, trials = discs(1, 1)[0], adapt(trained(), "edcp-plus")
    trials(image)
    trials = trials._learner.method.trials
    plain = trials.of_logits(trials.network(image))
    near, far = (
        trials.every({"levels": tones.levels_of(image), "shift": torch.tensor(shift)}, image, plain).merits
        for shift in (0.0, 1.0)
    )
    assert_close(far - near, torch.tensor([0, 0] + [0.1] * 9))


@pytest.mark.parametrize(("zoom", "turn", "move"), [(1.0, 0.0, (0, 0)), (1.3, 0.0, (0, 0)), (0.8, 0.4, (2, -3))])
def test_a_warp_is_scipys(zoom, turn, move):
    image, centre = noise(1, 1, 14, 20), np.array([6.5, 9.5])
    matrix = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]]) / zoom
    offset = centre + move - matrix @ centre
    expected = ndimage.affine_transform(image[0, 0].numpy(), matrix, offset, order=1, mode="nearest")
    assert_close(
        warped(image, zoom, turn, torch.tensor([[move[1] / 10, move[0] / 7]]))[0, 0], torch.from_numpy(expected)
    )


def test_a_zoom_is_undone_where_it_showed_the_image():
    slope = (torch.arange(20.0)[:, None] + torch.arange(20.0)).expand(1, 2, 3, 20, 20)
    back, shown = unzoomed(warped(slope, 2.0), 2.0)
    assert shown.sum() == 100
    assert_close(back * shown, slope * shown)


def test_tones_keep_the_range_and_the_order_whatever_the_scaling():
    image = noise(2, 3, 16, 16) ** 3
    for curve in (tones.equalised, functools.partial(tones.with_gamma, gamma=0.6)):
        unit, scaled = (curve(each, tones.levels_of(each)) for each in (image, 4 * image - 1))
        assert_close(scaled, 4 * unit - 1)
        assert_close(unit.aminmax(), image.aminmax())
        assert (unit[:, 0].flatten()[image[:, 0].flatten().argsort()].diff() >= 0).all()
        assert unit.median() > image.median() + 0.1


def test_the_judge_by_hand():
    trials = torch.tensor([[[0.9, 0.9, 0.2, 0.0]], [[1.0, 0.0, 0.0, 0.0]], [[0.1, 0.1, 0.1, 0.1]]])
    assert_close(judge.sureness(trials), torch.tensor([0.9, 1, 0]))
    assert_close(judge.merits(trials, 3.0), torch.tensor([0.9 + 5 / 3, 1 + 5 / 3, 0]))
    assert [round(float(judge.change(trials[0], each)), 2) for each in trials] == [0, 0.33, 1]
