"""ResUNet-34, with the layer names of VPTTA's released checkpoints."""

import torch
from torch import Tensor, nn

from edcp.networks.padding import padded
from edcp.networks.resnet import ResNet34


class Up(nn.Module):
    def __init__(self, deep_channels: int, skip_channels: int) -> None:
        super().__init__()
        self.x_conv = nn.Conv2d(skip_channels, 128, 1)
        self.tr_conv = nn.ConvTranspose2d(deep_channels, 128, 2, stride=2)
        self.bn = nn.BatchNorm2d(256)

    def forward(self, deep: Tensor, skip: Tensor) -> Tensor:
        return self.bn(torch.cat([self.tr_conv(deep), self.x_conv(skip)], dim=1).relu_())


class ResUNet34(nn.Module):
    """A U-Net on ResNet-34: (N, in_channels, H, W) of any size to logits (N, out_channels, H, W)."""

    default_activation = "sigmoid"

    def __init__(self, in_channels: int = 3, out_channels: int = 2) -> None:
        super().__init__()
        self.res = ResNet34(in_channels)
        self.up1 = Up(512, 256)
        self.up2 = Up(256, 128)
        self.up3 = Up(256, 64)
        self.up4 = Up(256, 64)
        self.up5 = nn.ConvTranspose2d(256, 32, 2, stride=2)
        self.bnout = nn.BatchNorm2d(32)
        self.seg_head = nn.Conv2d(32, out_channels, 1)

    def forward(self, image: Tensor) -> Tensor:
        return padded(self._segment, image, multiple=32, spatial_dims=2)

    def _segment(self, image: Tensor) -> Tensor:
        *skips, deep = self.res(image)
        for up in (self.up1, self.up2, self.up3, self.up4):
            deep = up(deep, skips.pop())
        return self.seg_head(self.bnout(self.up5(deep)).relu_())

    def load_encoder(self, weights: dict[str, Tensor]) -> None:
        """Take a ResNet-34's weights. A stem for other than three channels answers to grey as the colour stem does."""
        weights = {name: value for name, value in weights.items() if not name.startswith("fc.")}
        if (channels := self.res.conv1.in_channels) != 3:
            weights["conv1.weight"] = weights["conv1.weight"].sum(1, keepdim=True).repeat(1, channels, 1, 1) / channels
        self.res.load_state_dict(weights)
