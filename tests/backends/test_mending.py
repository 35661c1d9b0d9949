"""Gradients that are channels-last and in bfloat16, against plain ones in float32."""

import copy

import pytest
import torch
from torch import nn

from edcp.backends.mending import mend
from edcp.hardware import channels_last
from tests.adaptation.tiny import adapt, noise, seeded


@pytest.mark.parametrize(("planes", "side"), [(2, 3), (4, 5), (6, 3)])
@pytest.mark.parametrize("count", [1, 2])
def test_the_weights_gradient_of_a_shallow_map_under_instance_norm(planes, side, count):
    layers = lambda: [nn.Conv3d(32, 32, side, padding=side // 2), nn.InstanceNorm3d(32), nn.Conv3d(32, 32, 1)]  # noqa: E731
    plain, images = seeded(lambda: nn.Sequential(*layers())), noise(count, 32, planes, 8, 8) - 0.5
    fast = copy.deepcopy(plain).to(memory_format=torch.channels_last_3d)
    mend(fast)
    with torch.autocast("cpu", torch.bfloat16):
        output = fast(channels_last(images))
    found, expected = (
        torch.autograd.grad((out * images).sum(), model[0].weight)[0]
        for out, model in [(output, fast), (plain(images), plain)]
    )
    assert (found - expected).norm() < 0.05 * expected.norm()


class Normed(nn.Module):
    def __init__(self, shared):
        super().__init__()
        self.conv, self.norm, self.shared = nn.Conv2d(1, 6, 1), nn.InstanceNorm2d(6, affine=True), shared
        nn.init.normal_(self.norm.weight), nn.init.normal_(self.norm.bias)

    def forward(self, x):
        x = self.conv(x)
        return self.norm(x) * x if self.shared else self.norm(x)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("size", [(160, 160), (151, 149), (150, 150)])
@pytest.mark.parametrize("shared", [False, True])
def test_a_large_map_is_normalised_in_place_unless_it_is_read_again(shared, size, precision):
    model, images = seeded(lambda: Normed(shared)), torch.rand(2, 1, *size)
    images[1, :, :, ::2] *= 3  # the images differ, and so do the pixels that share a row
    adapter = adapt(model, "source", precision=precision)
    found, expected = adapter.predict(images), model(images)
    assert adapter._network.runner.backends[0] is not None
    assert (found - expected).norm() <= {"float32": 1e-5, "bfloat16": 0.02}[precision] * expected.norm()
