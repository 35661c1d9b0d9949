"""A U-Net that a CPU trains in minutes. It is MONAI's DynUNet, whose import would take each job seconds."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from edcp.networks.padding import padded

WIDTHS = (8, 16, 32, 64, 96)
SLOPE = 0.01
LAYERS = {
    2: {"conv": nn.Conv2d, "up": nn.ConvTranspose2d, "batch": nn.BatchNorm2d, "instance": nn.InstanceNorm2d},
    3: {"conv": nn.Conv3d, "up": nn.ConvTranspose3d, "batch": nn.BatchNorm3d, "instance": nn.InstanceNorm3d},
}


class SmallUNet(nn.Module):
    """(N, in_channels, *size) of any size to logits (N, out_channels, *size). `norm` is batch or instance."""

    def __init__(self, in_channels: int, out_channels: int, spatial_dims: int = 2, norm: str = "batch") -> None:
        super().__init__()
        self.spatial_dims, layers = spatial_dims, LAYERS[spatial_dims]

        def unit(before: int, after: int, stride: int) -> list[nn.Module]:
            conv = layers["conv"](before, after, 3, stride, 1, bias=False)
            return [conv, layers[norm](after, affine=True), nn.LeakyReLU(SLOPE, inplace=True)]

        def block(before: int, after: int, stride: int = 1) -> nn.Sequential:
            return nn.Sequential(*unit(before, after, stride), *unit(after, after, 1))

        rising = list(pairwise(reversed(WIDTHS)))
        self.encoder = nn.ModuleList([block(in_channels, WIDTHS[0]), *(block(*pair, 2) for pair in pairwise(WIDTHS))])
        self.ups = nn.ModuleList(layers["up"](deep, width, 2, 2, bias=False) for deep, width in rising)
        self.decoder = nn.ModuleList(block(2 * width, width) for _, width in rising)
        self.head = layers["conv"](WIDTHS[0], out_channels, 1)
        nn.init.zeros_(self.head.get_parameter("bias"))
        for weight in self.parameters():
            if weight.ndim > 1:
                nn.init.kaiming_normal_(weight, SLOPE)

    def forward(self, image: Tensor) -> Tensor:
        # InstanceNorm needs two values on the coarsest map.
        return padded(self._segment, image, multiple=16, spatial_dims=self.spatial_dims, at_least_twice=True)

    def _segment(self, x: Tensor) -> Tensor:
        skips = []
        for block in self.encoder:
            skips.append(x := block(x))
        for up, block, skip in zip(self.ups, self.decoder, skips[-2::-1], strict=True):
            x = block(torch.cat([up(x), skip], dim=1))
        return self.head(x)
