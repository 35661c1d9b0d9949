"""Gradients that are channels-last and in bfloat16, against plain ones in float32."""

import copy

import pytest
import torch
from torch import nn

from edcp.backends.mending import mend
from edcp.hardware import channels_last
from tests.adaptation.tiny import noise, seeded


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
