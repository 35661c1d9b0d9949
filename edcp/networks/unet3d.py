"""The 3D U-Net."""

from monai.networks.nets import UNet
from torch import Tensor, nn

from edcp.networks.padding import padded

WIDTHS = (16, 32, 64, 128, 256)


class UNet3D(nn.Module):
    """MONAI's residual U-Net for volumes of any size, with BatchNorm in place of its default InstanceNorm."""

    def __init__(self, in_channels: int = 1, out_channels: int = 5) -> None:
        super().__init__()
        self.unet = UNet(3, in_channels, WIDTHS[0], WIDTHS, (2, 2, 2, 2), num_res_units=2, act="relu", norm="batch")
        # Without a head MONAI's full-resolution level is only as wide as the output, and small regions go unlearned.
        self.head = nn.Conv3d(WIDTHS[0], out_channels, 1)

    def forward(self, image: Tensor) -> Tensor:
        return padded(lambda x: self.head(self.unet(x)), image, multiple=16, spatial_dims=3)
