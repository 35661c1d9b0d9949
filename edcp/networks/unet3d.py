"""The 3D U-Net."""

from monai.networks.nets import UNet
from torch import Tensor

from edcp.networks.padding import padded


class UNet3D(UNet):
    """MONAI's residual U-Net for volumes of any size, with BatchNorm in place of its default InstanceNorm."""

    def __init__(self, in_channels: int = 1, out_channels: int = 5) -> None:
        widths = (16, 32, 64, 128, 256)
        super().__init__(3, in_channels, out_channels, widths, (2, 2, 2, 2), num_res_units=2, act="relu", norm="batch")

    def forward(self, x: Tensor) -> Tensor:
        return padded(super().forward, x, multiple=16, spatial_dims=3)
