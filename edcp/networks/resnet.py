"""ResNet-34's layers, named as torchvision names them. Importing torchvision would cost each job 2 s and 200 MB."""

from torch import Tensor, nn


def _convolution(in_channels: int, out_channels: int, side: int, stride: int = 1) -> nn.Conv2d:
    conv = nn.Conv2d(in_channels, out_channels, side, stride, side // 2, bias=False)
    nn.init.kaiming_normal_(conv.weight, mode="fan_out")
    return conv


class Block(nn.Module):
    """Halves the map where it widens the channels."""

    def __init__(self, in_channels: int, channels: int) -> None:
        super().__init__()
        stride = channels // in_channels
        self.conv1, self.bn1 = _convolution(in_channels, channels, 3, stride), nn.BatchNorm2d(channels)
        self.conv2, self.bn2 = _convolution(channels, channels, 3), nn.BatchNorm2d(channels)
        self.downsample = None
        if stride > 1:
            self.downsample = nn.Sequential(_convolution(in_channels, channels, 1, stride), nn.BatchNorm2d(channels))

    def forward(self, x: Tensor) -> Tensor:
        out = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_()))
        out += self.downsample(x) if self.downsample else x
        return out.relu_()


def _stage(in_channels: int, channels: int, blocks: int) -> nn.Sequential:
    return nn.Sequential(Block(in_channels, channels), *(Block(channels, channels) for _ in range(blocks - 1)))


class ResNet34(nn.Module):
    def __init__(self, in_channels: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = _convolution(in_channels, 64, 7, 2), nn.BatchNorm2d(64)
        self.maxpool = nn.MaxPool2d(3, 2, 1)
        self.layer1, self.layer2 = _stage(64, 64, 3), _stage(64, 128, 4)
        self.layer3, self.layer4 = _stage(128, 256, 6), _stage(256, 512, 3)

    def forward(self, image: Tensor) -> list[Tensor]:
        """The maps at a half of the image's size, a quarter, and so on to a thirty-second."""
        maps = [self.bn1(self.conv1(image)).relu_()]
        maps.append(self.layer1(self.maxpool(maps[0])))
        for stage in (self.layer2, self.layer3, self.layer4):
            maps.append(stage(maps[-1]))
        return maps
