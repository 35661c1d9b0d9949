"""A model's tail, run in bands, against the model as it is written."""

import pytest
import torch
from torch import nn

import edcp
from tests.adaptation.tiny import SHAPES, adapt, assert_close, fitted, noise, stream


class Tailed(nn.Module):
    """Maps of 4 channels at full and half size, and layers for `tail` to end with."""

    def __init__(self, tail, dims):
        super().__init__()
        conv, norm, up = (getattr(nn, f"{name}{dims}d") for name in ("Conv", "BatchNorm", "ConvTranspose"))
        self.stem = nn.Sequential(conv(SHAPES[dims][0], 4, 3, padding=1), norm(4), nn.ReLU())
        self.down, self.wide = conv(4, 4, 3, 2, 1), conv(4, 4, 3, padding=1)
        self.up, self.overlapping, self.point = up(4, 4, 2, 2), up(4, 4, 4, 2, 1), conv(4, 4, 1)
        self.norm, self.joined, self.late, self.mix, self.head = norm(4), norm(8), norm(2), conv(8, 4, 1), conv(4, 2, 1)
        self.tail = tail

    def forward(self, image, unused=None):
        skip = self.stem(image)
        return self.tail(self, skip, self.down(skip))


def decoder(m, skip, deep):
    return m.head(m.norm(m.mix(m.joined(torch.cat([m.up(deep), m.point(skip)], dim=1).relu_()))).relu())


def skip_changed_in_place(m, skip, deep):
    return m.head(m.norm(m.mix(torch.cat([m.up(deep), skip.relu_()], 1))))


def joined_by_rows(m, skip, deep):
    return m.head(m.norm(torch.cat([m.point(deep), deep], 2))).repeat_interleave(2, -1)


BANDED = {
    "decoder": decoder,
    "bare skip": lambda m, skip, deep: m.head(m.norm(m.mix(torch.cat([m.up(deep), skip], 1)))),
    "after an overlapping kernel": lambda m, skip, deep: m.head(m.norm(m.point(m.overlapping(deep).relu()))),
    "its input used later": lambda m, skip, deep: m.head(m.norm(m.point(skip))) + skip[:, :2],
    "skip that reaches no layer": lambda m, skip, deep: m.mix(torch.cat([m.norm(m.up(deep)), skip], 1)),
}
WHOLE = {
    "wide kernel": lambda m, skip, deep: m.head(m.wide(m.norm(m.up(deep)))),
    "map used later": lambda m, skip, deep: m.head(m.norm(y := m.up(deep))) + y[:, :2],
    "layer after the last convolution": lambda m, skip, deep: m.late(m.head(m.norm(m.up(deep)))),
    "layer shared with the body": lambda m, skip, deep: m.head(m.norm(m.up(m.wide(m.norm(deep))))),
    "joined by keyword": lambda m, skip, deep: m.head(m.norm(m.mix(torch.cat(tensors=[m.up(deep), skip], dim=1)))),
    "output size given": lambda m, skip, deep: m.head(m.norm(m.up(deep, skip.shape[2:]))),
    "joined by rows": joined_by_rows,
}


@pytest.fixture(autouse=True)
def small_bands(monkeypatch):
    """Bands of unequal height, in images of the tests' size."""
    monkeypatch.setattr("edcp.backends.bands.BAND", 2400)


def tailed(tail, dims=2):
    return fitted(lambda: Tailed(tail, dims), noise(4, *SHAPES[dims]))


def assert_equals_the_plain_model(model, images, precision="float32", tolerance=5e-4):
    adapter = adapt(model, "source", precision=precision)
    assert_close(adapter.volume(images), model(images), tolerance)
    assert adapter._network.runner.backends[0] is not None


@pytest.mark.parametrize("name", BANDED)
def test_logits_are_the_plain_models(name, dims):
    assert_equals_the_plain_model(tailed(BANDED[name], dims), stream(3, dims))


@pytest.mark.parametrize("name", WHOLE)
def test_a_tail_that_bands_would_change_runs_whole(name):
    assert_equals_the_plain_model(tailed(WHOLE[name]), stream(3))


def test_a_relu_in_place_on_a_map_of_the_body():
    model, images = tailed(skip_changed_in_place), stream(2)
    assert_close(adapt(model, "source").volume(images), model(images))


def test_bfloat16_in_bands():
    assert_equals_the_plain_model(tailed(decoder), stream(2), "bfloat16", 0.05)


@pytest.mark.parametrize("size", [(96, 64), (70, 33)])
def test_resunet_in_bands(size):
    assert_equals_the_plain_model(
        fitted(edcp.ResUNet34, noise(4, 3, 64, 64)), stream(2, shape=(3, *size)), tolerance=5e-3
    )


def largest_join(method, model, image, **options):
    """The most values that any call of `torch.cat` gave, of those with the tail's 8 channels."""
    sizes = []

    class Watch(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, arguments=(), keywords=None):
            result = function(*arguments, **keywords or {})
            if function is torch.cat and result.ndim == 4 and result.shape[1] == 8:
                sizes.append(result.numel())
            return result

    adapter = adapt(model, method, **options)
    adapter(image)
    with Watch():
        adapter(image)
    return max(sizes)


def test_no_map_of_the_tail_exists_whole():
    assert largest_join("source", tailed(decoder), stream(1)) < 8 * 16 * 24 / 2


@pytest.mark.parametrize(("method", "options"), [("norm", {"layers": 3}), ("edcp", {"warm_up": True})])
def test_a_tail_that_takes_its_own_statistics_sees_whole_maps(method, options):
    assert largest_join(method, tailed(decoder), stream(1), **options) == 8 * 16 * 24
