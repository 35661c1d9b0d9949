"""InstanceNorm for inference."""

import math
from functools import partial

import torch
from torch import Tensor, nn

from edcp.backends.mending import InstanceNorm, instance_norm

FEWEST_VALUES = 2**17  # of one image's map: below it, Python's share outweighs the gain
PIXELS_IN_A_ROW = 16


class FusedInstanceNorm(nn.Module):
    """A `live` layer is still called, and has the quicker kernel only for that call.

    If the input is `spare`, no other layer reads it.
    """

    def __init__(self, layer: InstanceNorm, dtype: torch.dtype, live: bool, spare: bool) -> None:
        super().__init__()
        self.layer, self.dtype, self.live, self.spare = layer, dtype, live, spare

    def forward(self, x: Tensor) -> Tensor:
        if not self.live:
            return (_in_place if self.spare else instance_norm)(self.layer, x).to(self.dtype)
        vars(self.layer)["_apply_instance_norm"] = partial(instance_norm, self.layer)  # a rule may have kept `x`
        try:
            return self.layer(x)
        finally:
            del self.layer._apply_instance_norm


def _in_place(layer: InstanceNorm, x: Tensor) -> Tensor:
    """A CPU's kernels fill their vectors with one pixel's channels, which are too few. So a row is several pixels."""
    pixels = x.movedim(1, -1)
    if not (x.is_cpu and pixels.is_contiguous() and x[0].numel() >= FEWEST_VALUES):
        return instance_norm(layer, x)
    count = math.gcd(x.shape[2:].numel(), PIXELS_IN_A_ROW)
    scale, shift, nothing = layer.weight.repeat(count), layer.bias.repeat(count), torch.empty(0)
    unused = torch.zeros(2, len(scale))  # with these, the statistics of bfloat16 are float32
    for rows in pixels.view(len(x), -1, len(scale)):
        of_columns = torch.batch_norm_update_stats(rows, unused[0], unused[1], 0.0)
        means, variances = (each.view(count, -1) for each in of_columns)
        between, mean = torch.var_mean(means, 0, correction=0)
        moments = mean.repeat(count), (variances.mean(0) + between).repeat(count)
        torch.native_batch_norm(rows, scale, shift, *moments, False, 0.0, layer.eps, out=(rows, nothing, nothing))
    return x
