"""The deformable convolutional prompt."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from edcp.adaptation.deform import deform_conv_by_slabs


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
        # Taken now: 3D slabs are computed again in the backward pass, when functional_call has swapped them back.
        weight, bias = self.offsets.weight, self.offsets.bias
        assert bias is not None
        margin = weight.shape[-1] // 2
        features = pad(self.depthwise(x), [margin] * 2 * (x.ndim - 2)).contiguous()

        def offsets_of(image: int, rows: slice) -> Tensor:
            slab = features[image, :, rows.start : rows.stop + 2 * margin]
            if margin:
                return self.offsets._conv_forward(slab, weight, bias)
            # A matrix product, because a CPU's convolution kernels are slow on so few channels.
            return torch.addmm(bias[:, None], weight.flatten(1), slab.flatten(1)).unflatten(1, slab.shape[1:])

        return x.add(deform_conv_by_slabs(x, offsets_of, self.conv.weight, self.conv.bias), alpha=self.rate)
