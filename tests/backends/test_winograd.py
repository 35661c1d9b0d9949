import numpy as np
import pytest
import torch
from torch import nn

from edcp.backends import winograd
from edcp.hardware import channels_last
from tests.adaptation.tiny import adapt, assert_close, seeded

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")


@pytest.mark.parametrize("depth", range(1, 14))
def test_it_is_the_plain_convolution_at_any_depth(depth, monkeypatch):
    random = np.random.default_rng(depth)
    monkeypatch.setattr(winograd, "BYTES_AT_ONCE", int(random.choice([1, 2**13, 2**22])))
    count, before, after, *size = random.integers(1, 7, 5).tolist()
    conv = seeded(lambda: nn.Conv3d(before, after, 3, padding=1)).requires_grad_(False)
    x = channels_last(torch.tensor(random.normal(size=(count, before, depth, *size)), dtype=torch.float32))
    assert_close(winograd.Winograd(conv.weight, conv.bias, x)(x), conv(x), 2e-5)


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = nn.Conv3d(1, 24, 1), nn.Conv3d(24, 2, 1)
        self.conv, self.norm = nn.Conv3d(24, 24, 3, padding=1), nn.BatchNorm3d(24)

    def forward(self, x):
        x = self.first(x)
        return self.last(torch.relu(self.norm(self.conv(x)) + x))


@pytest.mark.parametrize("sound", [True, False])
def test_a_model_takes_it_only_if_it_is_right(sound, monkeypatch):
    calls, convolved = [], winograd._convolved
    monkeypatch.setattr(winograd, "_convolved", lambda *given: calls.append(1) or convolved(*given) * (2 - sound))
    model, images = seeded(Residual).eval(), torch.rand(2, 1, 10, 12, 14)
    adapter = adapt(model, "source", device="cpu")
    adapter(images)
    calls.clear()
    assert_close(adapter(images), model(images))
    assert bool(calls) == sound
