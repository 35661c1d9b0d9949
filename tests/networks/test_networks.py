import pytest
import torch
from torch import nn
from torch.nn.functional import conv2d, conv_transpose2d, pad
from torchvision.models import resnet34

import edcp
from edcp.networks.unet3d import UNet3D
from tests.adaptation.tiny import adapt, assert_close, batch_norms, fitted, noise, seeded


@pytest.fixture(scope="module")
def resunet():
    return fitted(edcp.ResUNet34, noise(4, 3, 64, 64))


def test_resunet_has_the_names_and_sizes_of_the_released_checkpoints(resunet):
    with torch.device("meta"):
        names = {f"res.{name}" for name in resnet34().state_dict() if not name.startswith("fc.")}
    convolutions = [f"up{level}.{part}" for level in range(1, 5) for part in ("tr_conv", "x_conv")]
    names |= {f"{layer}.{part}" for layer in [*convolutions, "up5", "seg_head"] for part in ("weight", "bias")}
    for layer in ("up1.bn", "up2.bn", "up3.bn", "up4.bn", "bnout"):
        names |= {f"{layer}.{part}" for part in nn.BatchNorm2d(1).state_dict()}
    assert set(resunet.state_dict()) == names
    assert len(batch_norms(resunet)) == 41
    assert sum(weight.numel() for layer in batch_norms(resunet) for weight in layer.parameters()) == 19_136


@torch.no_grad()
def test_resunet_is_wired_as_vpttas(resunet):
    image, res = noise(1, 3, 32, 64), resnet34().eval()
    assert res.load_state_dict(resunet.res.state_dict(), strict=False).missing_keys == ["fc.weight", "fc.bias"]
    skips = [res.bn1(res.conv1(image)).relu()]
    for stage in (nn.Sequential(res.maxpool, res.layer1), res.layer2, res.layer3, res.layer4):
        skips.append(stage(skips[-1]))
    x = skips.pop()
    for up in (resunet.up1, resunet.up2, resunet.up3, resunet.up4):
        deep = conv_transpose2d(x, up.tr_conv.weight, up.tr_conv.bias, stride=2)
        x = up.bn(torch.cat([deep, conv2d(skips.pop(), up.x_conv.weight, up.x_conv.bias)], 1).relu())
    assert_close(resunet(image), resunet.seg_head(resunet.bnout(resunet.up5(x)).relu()))


@torch.no_grad()
def test_resunet_pads_its_input_and_is_the_same_when_fused(resunet):
    image, adapter = noise(1, 3, 30, 45), adapt(resunet, "source")
    expected = resunet(pad(image, (0, 19, 0, 2)))[..., :30, :45]
    assert_close(resunet(image), expected)
    assert_close(adapter(image), expected, 2e-3)
    assert adapter._network.runner.is_fixed_graph and adapter.regions(image).shape[1] == 2


def test_sar_leaves_out_resunets_fourth_stage(resunet):
    adapter = adapt(resunet, "sar")
    adapter(noise(1, 3, 64, 64))
    assert adapter.parameter_count == 19_136 - 7 * 2 * 512


def test_a_grey_stem_answers_as_the_colour_stem_does(resunet):
    grey, image = seeded(lambda: edcp.ResUNet34(1, 3)), noise(1, 1, 16, 16)
    grey.load_encoder(resunet.res.state_dict() | {"fc.bias": torch.zeros(1000)})
    assert_close(grey.res.conv1(image), resunet.res.conv1(image.repeat(1, 3, 1, 1)))


@torch.no_grad()
def test_the_3d_unet_has_batch_norm_and_takes_any_size():
    model, volume = seeded(UNet3D).eval(), noise(1, 1, 9, 17, 12)
    assert batch_norms(model) and model(volume).shape == (1, 5, 9, 17, 12)
    assert_close(adapt(model, "source")(volume), model(volume))


@pytest.mark.parametrize("norm", ["batch", "instance"])
@pytest.mark.parametrize("size", [(32, 48), (16, 16, 32)])
def test_the_small_unet_is_monais_dynunet_and_takes_any_size(size, norm):
    from monai.networks.nets import DynUNet

    from edcp.networks.small_unet import WIDTHS, SmallUNet

    ours, normalisation = SmallUNet(2, 3, len(size), norm), (norm, {"affine": True})
    theirs = DynUNet(len(size), 2, 3, [3] * 5, [1, 2, 2, 2, 2], [2] * 4, WIDTHS, norm_name=normalisation)
    rising = [layer for pair in zip(ours.ups, ours.decoder, strict=True) for layer in pair]
    weights = [[weight for part in [*ours.encoder, *rising, ours.head] for weight in part.parameters()]]
    for mine, other in zip(*([w for w in each if w.ndim > 1] for each in (*weights, theirs.parameters())), strict=True):
        other.data = mine.data
    image = torch.randn(2, 2, *size)
    torch.testing.assert_close(ours(image), theirs(image), atol=1e-4, rtol=1e-4)
    for odd in ((1, 5, 3), (17, 33, 16)):
        assert ours(torch.randn(1, 2, *odd[: len(size)])).shape == (1, 3, *odd[: len(size)])
