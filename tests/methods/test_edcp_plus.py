import copy
import json

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.functional import avg_pool2d, avg_pool3d, cross_entropy, interpolate, pad

from edcp import InputError
from edcp.datasets.phantoms.fundus import CAMERAS, eye
from tests.adaptation import by_hand
from tests.adaptation.tiny import adapt, assert_close, fitted, noise


def chain(source, width=16):
    """Ten BatchNorm layers, so that the default depths are the first two and the first four."""
    conv, norm = (getattr(nn, f"{name}{source.ndim - 2}d") for name in ("Conv", "BatchNorm"))

    def build():
        shapes = zip([source.shape[1], *[width] * 9], [3] * 4 + [1] * 6, strict=True)
        blocks = [(conv(inputs, width, side, padding=side // 2), norm(width), nn.ReLU()) for inputs, side in shapes]
        return nn.Sequential(*(layer for block in blocks for layer in block), conv(width, 2, 1))

    return fitted(build, source)


def eyes(camera, count, seed=0):
    random = np.random.default_rng([camera, seed])
    pictures = np.stack([eye(random, (32, 32), CAMERAS[camera])[0] for _ in range(count)])
    return torch.from_numpy(pictures).movedim(-1, 1) / 255


def head(dims, seed=0, reverse=False):
    """8 slices, or one volume, with a soft edge in an empty frame: bright spots as on T2, or dark ones as on T1."""
    count, side, mode, pool = (8, 48, "bilinear", avg_pool2d) if dims == 2 else (1, 36, "trilinear", avg_pool3d)
    spots = interpolate(noise(count, 1, *[side // 2] * dims, seed=seed) ** 4, scale_factor=2, mode=mode)
    spots = (spots - spots.mean()) / spots.std()
    tissue = pad(0.8 - 0.1 * spots if reverse else 0.5 + 0.18 * spots, [2] * 2 * dims)
    return tissue * pool((tissue > 0).float(), 3, 1, 1) ** 2


def bright_spots(volume):
    return volume > 0.7


def trained(source):
    model, few = chain(source).train(), source[:4]
    if source.ndim == 5:  # two corners train much faster
        few = torch.cat([source[..., :18, :18, :18], source[..., -18:, -18:, -18:]])
    optimiser = torch.optim.Adam(model.parameters(), 0.03)
    for _ in range(60):
        optimiser.zero_grad()
        cross_entropy(model(few), bright_spots(few)[:, 0].long()).backward()
        optimiser.step()
    torch.optim.swa_utils.update_bn([source], model)
    return model.eval()


@pytest.fixture(scope="module")
def brains():
    return {dims: trained(head(dims)) for dims in (2, 3)}


def dice(logits, truth):
    found = logits[:, 1:] > logits[:, :1]
    return 2 * (found & truth).sum() / (found.sum() + truth.sum())


def whole(adapter, volume):
    return adapter.volume(volume) if volume.ndim == 4 else adapter(volume)


@pytest.fixture(scope="module")
def fundus():
    return chain(eyes(0, 16))


def test_a_colour_gain_is_undone(fundus, device):
    picture = eyes(0, 1, seed=1)
    tinted = picture * torch.tensor([0.6, 1.0, 1.5]).view(3, 1, 1)
    adapter, unbalanced = adapt(fundus, "edcp-plus", device), adapt(fundus, "edcp-plus", device, balance=False)
    assert_close(adapter(tinted), adapter(picture))
    assert (unbalanced(tinted) - unbalanced(picture)).abs().max() > 0.1
    assert adapter.backward_passes == adapter.updates == 0 and adapter.forward_passes == 2


def test_a_picture_gets_the_sources_mean_colour(device):
    source, picture = eyes(0, 8), eyes(2, 1)
    model = fitted(lambda: nn.Sequential(nn.Conv2d(3, 8, 1), nn.BatchNorm2d(8)), source)
    expected = model(picture * source.mean((0, 2, 3), keepdim=True) / picture.mean((2, 3), keepdim=True))
    # The colour comes from float32 means of 65,536 equal values, which are good to three digits.
    assert_close(adapt(model, "edcp-plus", device, picture_depth=0)(picture), expected, 2e-2)
    assert (model(picture) - expected).abs().max() > 0.5


@pytest.mark.parametrize(("depth", "layers"), [(0, 0), (0.3, 3), (1, 10)])
@pytest.mark.parametrize("share", [0.6, 1])
def test_a_picture_has_its_own_statistics_in_the_first_layers(fundus, depth, layers, share, device):
    adapter = adapt(fundus, "edcp-plus", device, balance=False, picture_depth=depth, picture_share=share)
    assert_close(adapter(eyes(2, 1)), by_hand.mixed(fundus, eyes(2, 1), share, layers)[0], 2e-3)


def test_a_z_scored_picture_is_not_balanced(fundus, device):
    picture = (eyes(2, 1) - 0.4) / 0.2
    assert_close(*(adapt(fundus, "edcp-plus", device, balance=balance)(picture) for balance in (True, False)))


def test_a_lone_slice_in_an_empty_frame_is_untouched(brains, device):
    model, image = brains[2], pad(head(2, 1, reverse=True)[:1], [8] * 4)
    assert_close(adapt(model, "edcp-plus", device)(image), model(image))


def test_an_unshifted_volume_is_untouched(brains, dims, device):
    model, volume = brains[dims], head(dims, 1)
    adapter = adapt(model, "edcp-plus", device)
    whole(adapter, head(dims, 2, reverse=True))
    assert_close(whole(adapter, volume), model(volume))


def test_a_dimmer_volume_gets_its_own_statistics_and_is_not_reversed(brains, dims, device):
    model, volume = brains[dims], 0.4 * head(dims, 1)
    adapter = adapt(model, "edcp-plus", device, gate=0.2)
    assert_close(whole(adapter, volume), by_hand.mixed(model, volume, 1, 4)[0], 2e-3)


def test_a_reversed_volume_is_recognised(brains, dims, device):
    truth, volume = bright_spots(head(dims, 1)), head(dims, 1, reverse=True)
    adapters = [adapt(brains[dims], "edcp-plus", device, reverse=reverse) for reverse in (True, False)]
    with_reversal, without = (dice(whole(adapter, volume), truth) for adapter in adapters)
    assert with_reversal > 0.7 > 0.1 > without


def test_large_slices_are_tried_a_few_at_a_time_with_the_same_result(brains, device, monkeypatch):
    volume, batches = head(2, 1, reverse=True), []
    model = copy.deepcopy(brains[2])
    expected = adapt(model, "edcp-plus", device).volume(volume)
    monkeypatch.setattr("edcp.adaptation.method.PIXELS_AT_ONCE", 2 * volume[0].numel())
    model[-1].register_forward_hook(lambda _, inputs, logits: batches.append(len(logits)))
    assert_close(adapt(model, "edcp-plus", device).volume(volume), expected)
    assert max(batches) == 2


def test_a_shifted_volume_that_needs_no_reversal_is_untouched_below_the_gate(brains, dims, device):
    model, volume = brains[dims], 0.7 * head(dims, 1)
    adapter = adapt(model, "edcp-plus", device)
    assert_close(whole(adapter, volume), model(volume))
    assert adapter.options["reversal_gate"] < adapter.shift and adapter.forward_passes == 3 * len(volume)


def test_a_volume_in_which_nothing_is_found_is_not_reversed(brains, dims, device):
    model, volume = copy.deepcopy(brains[dims]), head(dims, 1, reverse=True)
    model[-1].bias.data[1] -= 1000
    assert_close(whole(adapt(model, "edcp-plus", device, gate=1000, reversal_gate=0), volume), model(volume))


@pytest.fixture
def watcher(device):
    """Adapters on ResUNet-34's first seven layers. A signature of a few dozen channels gives more false alarms."""
    from torchvision.models.resnet import BasicBlock

    def build():
        stem = (nn.Conv2d(3, 64, 7, 2, 3), nn.BatchNorm2d(64), nn.ReLU(), nn.MaxPool2d(3, 2, 1))
        blocks = (BasicBlock(64, 64) for _ in range(3))
        return nn.Sequential(*stem, *blocks, nn.Conv2d(64, 2, 1), nn.Upsample(scale_factor=4))

    model = fitted(build, eyes(0, 16))
    return lambda: adapt(model, "edcp-plus", device, picture_depth=1, volume_depth=1)


def marks(adapter, pictures):
    return [adapter(picture) is not None and adapter.new_domain for picture in pictures.split(1)]


def test_each_change_of_camera_is_marked_once_within_five_images(watcher):
    adapter = watcher()
    assert not any(marks(adapter, eyes(1, 20)))
    for camera in (2, 3, 4):
        found = marks(adapter, eyes(camera, 20))
        assert sum(found[:5]) == sum(found) == 1, (camera, found)


def test_a_change_is_marked_after_only_five_volumes(watcher):
    adapter, found = watcher(), []
    for camera, patient in np.ndindex(3, 5):
        adapter.volume(eyes(1 + camera, 2, seed=patient))
        found.append(adapter.new_domain)
    assert np.reshape(found, (3, 5)).sum(1).tolist() == [0, 1, 1]


def test_a_steady_stream_raises_at_most_one_alarm_in_a_hundred(watcher):
    assert sum(marks(watcher(), eyes(2, 100))) <= 1


def test_one_picture_over_and_over_is_no_new_domain(watcher):
    assert not any(marks(watcher(), eyes(2, 1).repeat(12, 1, 1, 1)))


def test_a_change_is_noticed_across_a_stored_state(watcher):
    first, second = watcher(), watcher()
    first(eyes(1, 20))
    second.load_state_dict(first.state_dict())
    found = marks(second, eyes(2, 5))
    assert any(found) and found == marks(first, eyes(2, 5))


def as_version_1(state, **changes):
    options = {"picture_depth": 0.25, "volume_depth": 0.4, "gate": 0.2, "reversal_gate": 0.13, "balance": True}
    options |= {"reverse": True, "change_threshold": 0.275, "activation": "softmax"}
    header = json.loads(bytes(state["header"].tolist())) | {"version": 1, "options": options | changes}
    return state | {"header": torch.tensor(list(json.dumps(header).encode()), dtype=torch.uint8)}


def test_a_state_of_version_1_opens_with_its_signatures(brains, dims):
    first, second = (adapt(brains[dims], "edcp-plus") for _ in range(2))
    for seed in range(3):
        whole(first, head(dims, seed))
    state = first.state_dict()
    second.load_state_dict(as_version_1(state))
    assert_close(second.state_dict(), state | {"state.in domain": torch.tensor(3 if dims == 2 else 0)}, 0)
    with pytest.raises(InputError, match="other options"):
        second.load_state_dict(as_version_1(state, balance=False))
