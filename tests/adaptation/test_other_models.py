"""Users' own architectures, and the fused inference path, against the model as it is written."""

import pytest
import torch
from torch import nn
from torch.nn.functional import pad, relu

from tests.adaptation import by_hand
from tests.adaptation.tiny import METHODS, adapt, assert_close, fitted, noise, stream, tiny


class Wired(nn.Module):
    """A stem and a head round some layers, which `wiring` connects."""

    def __init__(self, wiring):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8))
        self.conv, self.head, self.wiring = nn.Conv2d(8, 8, 3, padding=1), nn.Conv2d(8, 2, 1), wiring
        self.norm, self.bare, self.relu = nn.BatchNorm2d(8), nn.BatchNorm2d(8, affine=False), nn.ReLU(inplace=True)
        self.alias, self.dropout, self.identity = self.norm, nn.Dropout2d(0.5), nn.Identity()
        self.grouped = nn.Conv2d(8, 8, 3, padding=2, dilation=2, groups=4)
        self.mirrored = nn.Conv2d(8, 8, 3, padding=1, padding_mode="reflect")
        self.same = nn.Conv2d(8, 8, 3, padding="same")
        self.down = nn.Conv2d(8, 8, 3, 2, 1)
        self.up, self.grouped_up = (nn.ConvTranspose2d(8, 8, 3, 2, 1, 1, groups) for groups in (1, 2))

    def forward(self, image):
        return self.head(self.wiring(self, self.stem(image)))


def statements_in_place(m, x):
    y = m.norm(m.conv(x))
    y.add_(x)
    m.relu(y)
    return y


def sum_in_place_under_two_names(m, x):
    y = alias = m.conv(x)
    y += x
    return y * alias


def residual_changed_in_place(m, x):
    residual, y = 2 * x, m.conv(x)
    residual.relu_()
    return y + residual


WIRINGS = {
    "residual": lambda m, x: m.relu(x + m.norm(m.conv(x))),
    "residual that broadcasts": lambda m, x: relu(x.mean((2, 3), keepdim=True) + m.norm(m.conv(x))),
    "convolution that broadcasts": lambda m, x: relu(x + m.conv(x.mean((2, 3), keepdim=True))),
    "two residuals": lambda m, x: m.conv(x) + x + x,
    "number added": lambda m, x: relu(m.conv(x) + 0.5) + (x.size(1) + m.grouped(x)),
    "sum before norm": lambda m, x: m.norm(m.conv(x) + x),
    "relu before norm and sum": lambda m, x: m.norm(m.conv(x).relu()) + (m.grouped(x).relu() + x),
    "two norms": lambda m, x: m.bare(m.norm(m.conv(x))),
    "output used twice": lambda m, x: m.norm(y := m.conv(x)) + relu(y) + (y + y),
    "shared layers": lambda m, x: m.alias(m.conv(m.bare(m.conv(m.norm(m.conv(x)).relu())))),
    "weight read directly": lambda m, x: m.norm(m.conv(x)) + nn.functional.conv2d(x, m.conv.weight, padding=1),
    "keyword inputs": lambda m, x: torch.relu(input=m.conv(input=x)),
    "grouped": lambda m, x: relu(m.norm(m.grouped(x)) + x),
    "other padding": lambda m, x: m.norm(m.mirrored(x)) + m.bare(m.same(x)),
    "transposed": lambda m, x: relu(m.norm(m.up(m.down(x))) + x),
    "grouped and transposed": lambda m, x: m.norm(m.grouped_up(m.down(x))),
    "relu of a join": lambda m, x: torch.cat([m.conv(x), m.norm(m.grouped(x))], 1).relu()[:, 4:12],
    "relu of a mixed join": lambda m, x: torch.cat([m.norm(m.conv(x)), x], 1).relu()[:, 4:12],
    "join used twice": lambda m, x: ((y := torch.cat([m.conv(x), m.grouped(x)], 1)).relu() + y)[:, 4:12],
    "dropout": lambda m, x: m.relu(m.dropout(m.norm(m.identity(m.conv(x))))) + m.identity(input=x),
    "output size given": lambda m, x: m.norm(m.up(m.down(x), output_size=x.shape[2:])),
    "untraceable": lambda m, x: m.norm(m.conv(x)) if x.sum().isfinite() else x,
    "traced otherwise": lambda m, x: m.norm(m.conv(x)) if isinstance(x, torch.Tensor) else x,
    "statements in place": statements_in_place,
    "sum in place": sum_in_place_under_two_names,
    "residual changed in place": residual_changed_in_place,
}


@pytest.mark.parametrize("name", WIRINGS)
def test_inference_equals_the_plain_model(name, device):
    model = fitted(lambda: Wired(WIRINGS[name]), noise(4, 3, 16, 24))
    source, norm = adapt(model, "source", device), adapt(model, "norm", device, share=1, layers=1)
    for image in [*stream(3).split(1), stream(1, shape=(3, 10, 6))]:
        assert_close(source(image), model(image))
        assert_close(norm(image), by_hand.mixed(model, image, 1, 1)[0])
    tent = adapt(model, "tent", device)
    tent(stream(2))
    assert tent.updates == 2


def test_a_module_named_relu_may_be_another_activation():
    model = fitted(lambda: Wired(WIRINGS["residual"]), noise(4, 3, 16, 24))
    model.relu = nn.LeakyReLU(0.2)
    assert_close(adapt(model, "source")(stream(1)), model(stream(1)))


@pytest.mark.parametrize("name", ["tiny", "dropout"])
def test_an_ordinary_model_runs_no_batch_norm_kernel(name):
    adapter = adapt(tiny() if name == "tiny" else Wired(WIRINGS[name]), "source")
    adapter(stream(1))
    with torch.autograd.profiler.profile() as profile:
        adapter(stream(1))
    names = {event.name for event in profile.function_events}
    assert any("conv" in name for name in names) and not any("batch_norm" in name for name in names)


def test_synchronised_batch_norm_is_batch_norm():
    assert_close(adapt(nn.SyncBatchNorm.convert_sync_batchnorm(tiny()), "source")(stream(1)), tiny()(stream(1)))


@pytest.mark.parametrize("method", METHODS)
def test_monais_unet_on_odd_and_changing_sizes(method, dims, device):
    from monai.networks.nets import UNet

    model = fitted(lambda: UNet(dims, 1, 2, (4, 8, 8), (2, 2), num_res_units=1, norm="batch"), noise(2, 1, *[8] * dims))
    adapter = adapt(model, method, device)
    for size in [(13, 9, 7)[:dims], (8, 18, 6)[:dims]]:
        image = stream(1, dims, (1, *size))
        logits = adapter(image)
        assert logits.shape == (1, 2, *size) and logits.isfinite().all()
        if method == "source":
            margins = [margin for length in size[::-1] for margin in (0, -length % 4)]
            assert_close(logits, model(pad(image, margins))[..., *map(slice, size)])


@pytest.fixture(scope="module")
def deeplab():
    """DeepLabV3 with its auxiliary head and its BatchNorm after global pooling, on a small encoder."""
    from torchvision.models import resnet18
    from torchvision.models._utils import IntermediateLayerGetter
    from torchvision.models.segmentation import deeplabv3, fcn

    def build():
        encoder = IntermediateLayerGetter(resnet18(), {"relu": "aux", "layer1": "out"})
        return deeplabv3.DeepLabV3(encoder, deeplabv3.DeepLabHead(64, 3), fcn.FCNHead(64, 3))

    return fitted(build, noise(4, 3, 24, 24))


@pytest.mark.parametrize("method", METHODS)
def test_deeplab(deeplab, method, device):
    adapter, image = adapt(deeplab, method, device), stream(1, shape=(3, 21, 27))
    logits = adapter(image)
    assert logits.shape == (1, 3, 21, 27) and logits.isfinite().all()
    if method == "source":
        assert_close(logits, deeplab(image)["out"])
    assert adapter.updates == (method in ("edcp", "edcp-plus", "tent", "cotta", "vptta", "grata")) or method == "sar"
