"""`source` equals the stock networks of four libraries, with their default norms, and TENT or EDCP learns on each."""

import pytest
import segmentation_models_pytorch as smp
import torch
from dynamic_network_architectures.architectures.unet import PlainConvUNet, ResidualEncoderUNet
from monai.networks import nets
from torch import nn
from torchvision.models import segmentation

import edcp
from tests.adaptation.tiny import adapt, assert_close, noise, seeded

FLAT = [1, (1, 2, 2), (1, 2, 2), 2]
WIDTHS = (4, 4, 8, 8, 16, 4)


def nnunet(kind, dims):
    layers = getattr(nn, f"Conv{dims}d"), 3, [1, 2, 2], 1, 2, 1, True, getattr(nn, f"InstanceNorm{dims}d")
    return kind(
        3, 3, [4, 8, 8], *layers, {"affine": True}, nonlin=nn.LeakyReLU, nonlin_kwargs={}, deep_supervision=True
    )


def pytorch_segmentation(kind, encoder):
    return kind(encoder, encoder_weights=None, classes=2)


# Each with sizes that it takes as they are.
STOCK = {
    "UNet": (lambda: nets.UNet(2, 3, 2, (4, 8, 16), (2, 2), num_res_units=2), (28, 44)),
    "UNet of stride 5": (lambda: nets.UNet(2, 3, 2, (4, 8, 16), (5, 2), norm="batch"), (30, 50)),
    "DynUNet": (
        lambda: nets.DynUNet(3, 3, 2, [3] * 4, FLAT, FLAT[1:], [4, 8, 8, 8], deep_supervision=True),
        (6, 16, 24),
    ),
    "SegResNet": (lambda: nets.SegResNet(3, 8, 3, 2), (8, 16, 24)),
    "SegResNetDS": (lambda: nets.SegResNetDS(2, 8, 3, 2, dsdepth=2), (24, 40)),
    "BasicUNet": (lambda: nets.BasicUNet(2, 3, 2, WIDTHS), (35, 49)),
    "BasicUNetPlusPlus": (lambda: nets.BasicUNetPlusPlus(2, 3, 2, WIDTHS, norm="batch"), (35, 49)),
    "AttentionUnet": (lambda: nets.AttentionUnet(2, 3, 2, (4, 8, 16), (2, 2)), (28, 44)),
    "FlexibleUNet": (lambda: nets.FlexibleUNet(3, 2, "efficientnet-b0", pretrained=False), (64, 32)),
    "HighResNet": (lambda: nets.HighResNet(2, 3, 2), (19, 23)),
    "UNETR": (lambda: nets.UNETR(3, 2, (32, 48), 4, 24, 32, 2, spatial_dims=2), (32, 48)),
    "SwinUNETR": (lambda: nets.SwinUNETR(3, 2, feature_size=12, spatial_dims=2), (64, 96)),
    "LRASPP": (lambda: segmentation.lraspp_mobilenet_v3_large(weights_backbone=None, num_classes=2), (37, 45)),
    "DeepLabV3": (lambda: segmentation.deeplabv3_mobilenet_v3_large(weights_backbone=None, aux_loss=True), (37, 45)),
    "smp Unet on timm": (lambda: pytorch_segmentation(smp.Unet, "tu-mobilenetv3_small_050"), (37, 45)),
    "smp FPN": (lambda: pytorch_segmentation(smp.FPN, "mobilenet_v2"), (64, 32)),
    "smp DeepLabV3+": (lambda: pytorch_segmentation(smp.DeepLabV3Plus, "mobilenet_v2"), (48, 32)),
    "smp Segformer": (lambda: pytorch_segmentation(smp.Segformer, "mit_b0"), (64, 32)),
    "smp on ConvNeXt": (lambda: pytorch_segmentation(smp.FPN, "tu-convnext_atto"), (64, 32)),
    "nnU-Net 2D": (lambda: nnunet(PlainConvUNet, 2), (20, 28)),
    "nnU-Net 3D residual": (lambda: nnunet(ResidualEncoderUNet, 3), (8, 12, 20)),
}


@pytest.mark.parametrize("name", STOCK)
def test_a_stock_network(name):
    build, size = STOCK[name]
    model, images = seeded(build).eval(), noise(2, 3, *size)
    with torch.no_grad():
        expected = model(images)
    expected = (
        expected["out"] if isinstance(expected, dict) else expected[0] if isinstance(expected, list) else expected
    )
    assert_close(adapt(model, "source").volume(images), expected)
    edcp.measure_source(model, [images])
    for method in ("tent", "edcp"):
        adapter = adapt(model, method)
        assert adapter(images[:1]).shape == expected[:1].shape and adapter.updates == 1
