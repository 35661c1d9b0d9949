"""Which mirror images are left out. The model gives its input as the logit of a finding, plus a map of its own."""

import itertools

import pytest
import torch

import edcp
from edcp.inference.mirrors import mirrored
from edcp.inference.windows import in_windows
from edcp.networks.outputs import regions
from tests.adaptation.tiny import assert_close


class Lopsided:
    def __init__(self, activation, added=0.0):
        self.activation, self.added, self.passes = activation, added, 0

    def __call__(self, images):
        self.passes += len(images)
        found = images + self.added
        return found if self.activation == "sigmoid" else torch.cat([0 * found, found - 20, found], 1) + 7


@pytest.fixture(params=["sigmoid", "softmax"])
def activation(request):
    return request.param


@pytest.mark.parametrize("axes", [(), (1,), (0, 2), (0, 1, 2)])
def test_every_mirror_counts_once(axes):
    model, images = Lopsided("sigmoid", torch.rand(3, 4, 5)), torch.full((2, 1, 3, 4, 5), -30.0)
    choices = [[axis + 2 for axis in some] for count in range(4) for some in itertools.combinations(axes, count)]
    found = mirrored(model, axes, images)
    assert model.passes == 2 * len(choices)
    assert_close(found, torch.stack([model(images.flip(chosen)).flip(chosen) for chosen in choices]).mean(0))


@pytest.mark.parametrize(("logit", "passes"), [(-6, 1), (-5, 2), (-3, 4), (-2, 8), (30, 8)])
def test_one_voxel_in_doubt_keeps_its_own_image_going(activation, logit, passes):
    model, images = Lopsided(activation), torch.full((3, 1, 4, 4, 4), -10.0)
    images[1, 0, 0, 1, 2] = logit
    found = mirrored(model, (0, 1, 2), images, settle=activation)
    assert model.passes == 2 + passes
    assert_close(found, model(images))


def test_a_finding_that_the_first_mirror_misses_is_kept(activation):
    added, images = torch.zeros(4, 4, 4), torch.full((1, 1, 4, 4, 4), -12.0)
    added[0, 0, 0], images[..., 0, 0, 0] = -7, 2
    model = Lopsided(activation, added)
    assert (model(images)[:, -1] < 7 * (activation == "softmax") - 4).all()
    assert_close(mirrored(model, (0, 1, 2), images, settle=activation), mirrored(model, (0, 1, 2), images))


@pytest.mark.parametrize("seed", range(10))
def test_a_voxel_anywhere_among_windows_is_found_with_few_passes(activation, seed):
    random = torch.Generator().manual_seed(seed)
    images, windows = torch.full((1, 1, 40, 40), -12.0), edcp.Windows(size=(8, 8), placing="even")
    images[0, 0, *torch.randint(40, (2,), generator=random)] = 1
    quick, full = (Lopsided(activation, torch.rand(8, 8, generator=random.manual_seed(0)) - 0.5) for _ in "12")
    found = in_windows(lambda *batch: mirrored(quick, (0, 1), *batch, settle=activation), images, windows)
    expected = in_windows(lambda *batch: mirrored(full, (0, 1), *batch), images, windows)
    masks = [regions(logits, activation) for logits in (found, expected)]
    assert masks[0].sum() == 1 and torch.equal(*masks)
    assert quick.passes <= 81 + 4 * 3 and full.passes == 4 * 81
