"""The deformable convolutional prompt."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from edcp.methods.parts.deform import deform_conv_from


class DeformablePrompt(nn.Module):
    """`x + rate * deform_conv(x, offsets(x))` with a kernel of side 3, for (N, channels, *size).

    Decomposed offsets come from a depthwise convolution and then a pointwise one: 186 parameters in all for RGB
    pictures, 218 for one-channel volumes. Otherwise they come from one full convolution: 588 for RGB.
    """

    def __init__(self, channels: int = 3, spatial_dims: int = 2, decomposed: bool = True, rate: float = 0.01) -> None:
        super().__init__()
        if spatial_dims not in (2, 3):
            raise ValueError(f"spatial_dims must be 2 or 3, not {spatial_dims}")
        convolution = nn.Conv2d if spatial_dims == 2 else nn.Conv3d
        self.rate = rate
        self.conv = convolution(channels, channels, 3, padding=1)
        self.depthwise = convolution(channels, channels, 3, padding=1, groups=channels) if decomposed else nn.Identity()
        self.offsets = convolution(channels, spatial_dims * 3**spatial_dims, 1 if decomposed else 3)

    def forward(self, x: Tensor) -> Tensor:
        assert self.offsets.bias is not None
        features, parameters = self.depthwise(x), (self.offsets.weight, self.offsets.bias)
        if margin := self.offsets.weight.shape[-1] // 2:
            features = pad(features, [margin] * 2 * (x.ndim - 2))
        change = deform_conv_from(x, features.contiguous(), _convolve, parameters, self.conv.weight, self.conv.bias)
        return x.add(change, alpha=self.rate)


def _convolve(rows: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    if weight.shape[-1] > 1:
        return (torch.conv2d if weight.ndim == 4 else torch.conv3d)(rows, weight, bias)
    # A matrix product, because a CPU's convolution kernels are slow on so few channels.
    return torch.addmm(bias[:, None], weight.flatten(1), rows.flatten(1)).unflatten(1, rows.shape[1:])
