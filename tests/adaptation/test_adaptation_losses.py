import pytest
import torch
from torchvision.transforms.v2.functional import adjust_hue, adjust_saturation

from edcp.adaptation.statistics import Mixed
from edcp.methods.parts.appearance import jitter, saturate, ssim, turn_hue
from edcp.methods.parts.restyling import restyle
from tests.adaptation import by_hand
from tests.adaptation.tiny import assert_close, explored, noise, stream, tiny


@pytest.mark.parametrize("span", [1.0, 6.0])
def test_ssim_and_its_gradient_equal_monais(dims, span):
    first = (span * noise(1, 2, *(13, 16, 12)[:dims])).requires_grad_()
    second = first.detach() / 2 + noise(*first.shape, seed=1)
    found, expected = ssim(first, second, span), by_hand.ssim(first, second, span)
    assert_close(found, expected, 1e-4)
    assert_close(*(1e3 * torch.autograd.grad(value, first)[0] for value in (found, expected)))


def test_an_image_smaller_than_the_window_is_like_itself(dims):
    assert ssim(*[noise(1, 1, *[4] * dims)] * 2) == pytest.approx(1)


@pytest.mark.parametrize("share", [0.0, 0.6])
def test_the_layer_loss_and_its_gradient(dims, share, device):
    model, image, rule = tiny(dims), stream(1, dims).requires_grad_(), Mixed(share)
    network = explored(model, image, device=device)
    logits = network(image.to(device), rule)
    found, expected = (logits, rule.layer_loss()), by_hand.mixed(model, image, share)
    assert_close(found, expected)
    assert_close(*(1e3 * torch.autograd.grad(loss, image)[0] for _, loss in (found, expected)))


@pytest.mark.parametrize("amount", [-0.4, -0.1, 0.0, 0.07, 0.4])
def test_hue_and_saturation_equal_torchvisions(amount, device):
    colours = torch.cat([noise(1, 3, 16, 16), noise(1, 3, 16, 16, seed=1).mul(2).round() / 2])  # with greys and ties
    assert_close(turn_hue(colours.to(device), amount).cpu(), adjust_hue(colours, amount), 1e-5)
    assert_close(saturate(colours.to(device), 1 + amount).cpu(), adjust_saturation(colours, 1 + amount), 1e-5)


@pytest.mark.parametrize("change", [jitter, restyle])
@pytest.mark.parametrize("shape", [(3, 16, 16), (1, 16, 16), (1, 16, 16, 16), (3, 16, 16, 16)])
@pytest.mark.parametrize(("low", "high"), [(0.1, 0.7), (-2.0, 3.0)])
def test_a_change_of_appearance_moves_nothing(change, shape, low, high):
    inside = torch.zeros(1, *shape, dtype=torch.bool)
    inside[..., :5] = True
    image, random = torch.where(inside, high, low), torch.Generator().manual_seed(0)
    first, second = change(image, random), change(image, random)
    for channel, where in zip(first[0], inside[0], strict=True):
        assert torch.equal(channel > (channel.min() + channel.max()) / 2, where)
    assert min(low, 0) - 1e-5 <= first.min() < first.max() <= max(high, 1) + 1e-5
    assert not torch.equal(first, second)
