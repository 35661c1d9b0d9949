"""A 3D convolution with half the multiplications: Winograd's F(4, 3) from plane to plane.

Four planes of the output take six 2D convolutions, where the plain way takes twelve. Within the planes nothing is
changed, so the mixing is a product with whole planes, which lie in one piece in a channels-last map. Rounding grows to
about 2e-6 of the output in float32, which rules out bfloat16.
"""

import torch
from torch import Tensor

from edcp.hardware import channels_last

# From Lavin and Gray, Fast Algorithms for Convolutional Neural Networks, for the points 0, 1, -1, 2, -2 and infinity.
OF_INPUT = torch.tensor(
    [
        [4.0, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
OF_KERNEL = torch.tensor([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
OF_OUTPUT = torch.tensor([[1.0, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]])
SAME_SIZE = ((1, 1), (1, 1), (1, 1), 1)  # padding, stride, dilation and groups
BYTES_AT_ONCE = 2**22
# Measured: with fewer channels the mixing costs what is saved, and smaller maps are not worth a copy of the weights.
FEWEST_CHANNELS, FEWEST_VOXELS = 24, 2**10


def pays_off(x: Tensor) -> bool:
    large = x.shape[1] >= FEWEST_CHANNELS and x.shape[2] >= 4 and x.shape[2:].numel() >= FEWEST_VOXELS
    return large and x.is_cpu and x.dtype == torch.float32


class Winograd:
    """For a kernel of 3 x 3 x 3 that keeps the size of its input. The weights are laid out for maps `like` this one."""

    def __init__(self, weight: Tensor, bias: Tensor, like: Tensor) -> None:
        shape = (_tiles_at_once(like), like.shape[1], *like.shape[3:])
        kernels = (OF_KERNEL[:, None, None, :, None, None] * weight).sum(3)
        lay_out = torch.ops.mkldnn._reorder_convolution_weight
        self.kernels = [lay_out(channels_last(kernel), *SAME_SIZE, shape) for kernel in kernels]
        self.channels = len(bias)
        self.biases = [None, bias, None, None, None, None]  # each plane of the output takes the second product once

    def __call__(self, x: Tensor) -> Tensor:
        count, _, depth, *size = x.shape
        tiles, step = -(-depth // 4), _tiles_at_once(x)
        out = x.new_empty(count, tiles, 4, size[0] * size[1] * self.channels)
        with torch.autocast("cpu", enabled=False):
            for planes, results in zip(x.movedim(1, -1).flatten(2), out, strict=True):
                for first in range(0, tiles, step):
                    mixed = _mixed(planes, range(first, min(first + step, tiles))).unflatten(2, (*size, -1))
                    products = torch.stack(list(map(_convolved, mixed, self.kernels, self.biases)), 1)
                    torch.matmul(OF_OUTPUT, products, out=results[first : first + step])
        return channels_last(out.view(count, 4 * tiles, *size, -1)[:, :depth].contiguous().movedim(-1, 1))


def _tiles_at_once(x: Tensor) -> int:
    return min(max(1, BYTES_AT_ONCE // (6 * x[0, :, 0].nbytes)), -(-x.shape[2] // 4))


def _mixed(planes: Tensor, tiles: range) -> Tensor:
    """Six mixtures of each tile's six planes. Those beyond the ends are zero, and so are left out."""
    mixed = planes.new_empty(6, len(tiles), planes.shape[1])
    for index, tile in enumerate(tiles):
        before = 4 * tile - 1
        start, stop = max(before, 0), min(before + 6, len(planes))
        torch.mm(OF_INPUT[:, start - before : stop - before], planes[start:stop], out=mixed[:, index])
    return mixed


def _convolved(planes: Tensor, kernel: Tensor, bias: Tensor | None) -> Tensor:
    out = torch.ops.mkldnn._convolution_pointwise(planes.movedim(-1, 1), kernel, bias, *SAME_SIZE, "none", [], None)
    return out.movedim(1, -1).flatten(1)
