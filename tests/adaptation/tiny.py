"""Tiny networks, their images, and adapters on them."""

import torch
from torch import nn

import edcp
from edcp.adaptation.catalogue import method_names
from edcp.adaptation.network import Network
from edcp.networks.returns import Reading

METHODS = method_names()
LEARNERS = ["cotta", "edcp", "grata", "sar", "tent", "vptta"]
SHAPES = {2: (3, 16, 24), 3: (1, 8, 8, 16)}


class Tiny(nn.Module):
    """A U-Net of two levels, with a residual block at the bottom. It needs even sizes."""

    def __init__(self, dims, norm=None):
        super().__init__()
        conv, batch, up = (getattr(nn, f"{name}{dims}d") for name in ("Conv", "BatchNorm", "ConvTranspose"))
        norm = norm or batch
        self.stem = nn.Sequential(conv(SHAPES[dims][0], 8, 3, padding=1, bias=False), norm(8), nn.ReLU())
        self.down = nn.Sequential(conv(8, 8, 3, 2, 1, bias=False), norm(8), nn.ReLU(inplace=True))
        self.bottom = nn.Sequential(conv(8, 8, 3, padding=1, bias=False), norm(8))
        self.up = nn.Sequential(up(8, 8, 2, 2, bias=False), norm(8))
        self.head = conv(8, 3, 1)
        self.head.weight.data *= 5  # so that some pixels are confident and others are not

    def forward(self, x):
        skip = self.stem(x)
        deep = self.down(skip)
        return self.head(self.up((self.bottom(deep) + deep).relu()) + skip)


def seeded(build, seed=0):
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return build()


def batch_norms(model):
    return [layer for layer in model.modules() if isinstance(layer, nn.modules.batchnorm._BatchNorm)]


def fitted(build, source, seed=0):
    """A random network with uneven scales and shifts, and the running statistics of the `source` images."""

    def make():
        model = build()
        for layer in batch_norms(model):
            if layer.affine:
                nn.init.uniform_(layer.weight, 0.5, 1.5)
                nn.init.uniform_(layer.bias, -0.3, 0.3)
        torch.optim.swa_utils.update_bn([source], model)
        return model.eval()

    return seeded(make, seed)


def noise(*shape, seed=0):
    return torch.rand(shape, generator=torch.Generator().manual_seed(seed))


def tiny(dims=2, seed=0):
    return fitted(lambda: Tiny(dims), noise(4, *SHAPES[dims]), seed)


def stream(count, dims=2, shape=None):
    """Images unlike the source's, each with a gain and a gamma of its own."""
    gains, gammas = noise(2, count, *[1] * (dims + 1), seed=2)
    return (0.4 + gains / 2) * noise(count, *(shape or SHAPES[dims]), seed=1) ** (1.5 + gammas)


def explored(model, image, precision="float32", device="cpu"):
    network = Network(model, torch.device(device), precision, Reading("sigmoid"))
    network.explore(image.detach().to(device))
    return network


def adapt(model, method, device="cpu", **options):
    return edcp.adapt(model, method, device=device, **{"precision": "float32"} | options)


def learned(adapter):
    """What goes on to the next case."""
    return {name: value for name, value in adapter.state_dict().items() if name.startswith(("state.", "random"))}


def assert_close(found, expected, tolerance=5e-4):
    torch.testing.assert_close(found, expected, atol=tolerance, rtol=tolerance, check_device=False)


def assert_same(found, expected, device="cpu"):
    """Bit for bit on a CPU. A GPU's backward kernels add in no fixed order."""
    assert_close(found, expected, 0 if device == "cpu" else 5e-3)
