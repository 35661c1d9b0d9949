"""A frozen convolution that also adds a residual and applies ReLU, in one kernel where the backend has one."""

import math

import torch
from torch import Tensor, nn

from edcp.backends.tuned import Convolution
from edcp.backends.winograd import Winograd, pays_off
from edcp.hardware import channels_last


class FusedConvolution(nn.Module):
    """Computes in the type `inner` and returns `dtype`. For inference only."""

    def __init__(self, conv: Convolution, inner: torch.dtype, dtype: torch.dtype) -> None:
        super().__init__()
        self.weight, self.inner, self.dtype, self.relu = conv.weight.detach(), inner, dtype, False
        self.bias = self.weight.new_zeros(conv.out_channels) if conv.bias is None else conv.bias.detach()
        self.transposed, self.output_padding, self.groups = conv.transposed, conv.output_padding, conv.groups
        self.stride, self.padding, self.dilation = conv.stride, tuple(map(int, conv.padding)), conv.dilation
        self.tile: tuple[int, ...] = ()
        self.laid_out_for = self.winograd_laid_out_for = 0  # values in the largest input so far
        if tiles_its_output(conv):
            # A pointwise convolution that gives a whole tile for each input pixel has faster kernels.
            self.tile, self.transposed, self.stride = conv.stride, False, self.dilation
            tiles = self.weight.movedim(1, -1).flatten(1).T
            self.weight = tiles.reshape(*tiles.shape, *self.stride)
            self.bias = self.bias.repeat(math.prod(self.tile))
        plain = conv.kernel_size == (3, 3, 3) and not conv.transposed
        self.suits_winograd = plain and {*self.stride, *self.padding, *self.dilation, self.groups} == {1}
        self.winograd: Winograd | None = None
        aligned = conv.in_channels % 8 == len(self.bias) % 8 == 0
        self.cudnn_fuses = aligned and conv.groups == 1 and self.weight.ndim == 4

    def absorb_after(self, scale: Tensor, shift: Tensor) -> None:
        """Take in a scale and shift of each output channel."""
        scale, shift = scale.repeat(math.prod(self.tile)), shift.repeat(math.prod(self.tile))
        self.weight, self.bias = self.weight * self._along(int(self.transposed), scale), self.bias * scale + shift

    def can_absorb_before(self) -> bool:
        """A shift of the input is one constant for each output channel only if no kernel reaches past the edge."""
        return not any(self.padding) and not self.transposed and self.groups == 1

    def absorb_before(self, scale: Tensor, shift: Tensor) -> None:
        """Take in a scale and shift of each input channel."""
        self.bias = self.bias + (self.weight * self._along(1, shift)).flatten(1).sum(1)
        self.weight = self.weight * self._along(1, scale)

    def settle(self) -> None:
        """Round the weights, once all is absorbed."""
        self.weight, self.bias = channels_last(self.weight.to(self.inner)), self.bias.to(self.inner)

    def forward(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        x = x.to(self.inner)
        if residual is not None and not self._matches_output(residual, x):
            out = self._untile(self._convolve(x, None, relu=False)) + residual
            return out.relu_() if self.relu else out
        return self._untile(self._convolve(x, residual, self.relu)).to(self.dtype)

    def _convolve(self, x: Tensor, residual: Tensor | None, relu: bool) -> Tensor:
        if x.is_cpu and not self.transposed and _onednn_has(x.dtype):
            if self.suits_winograd and pays_off(x):
                return _finished(self._with_winograd(x), residual, relu)
            return self._with_onednn(x, residual, "relu" if relu else None)
        geometry = (self.stride, self.padding, self.dilation)
        if x.is_cuda and not self.transposed and relu and self.cudnn_fuses:
            if residual is None:
                return torch.cudnn_convolution_relu(x, self.weight, self.bias, *geometry, 1)
            return torch.cudnn_convolution_add_relu(x, self.weight, residual, 1, self.bias, *geometry, 1)
        with torch.autocast(x.device.type, enabled=False):  # it would round the convolution that reads the image
            out = torch.convolution(
                x, self.weight, self.bias, *geometry, self.transposed, self.output_padding, self.groups
            )
        return _finished(out, residual, relu)

    def _with_winograd(self, x: Tensor) -> Tensor:
        if self.winograd is None or x.numel() > self.winograd_laid_out_for:
            self.winograd, self.winograd_laid_out_for = Winograd(self.weight.to_dense(), self.bias, x), x.numel()
        return self.winograd(x)

    def _with_onednn(self, x: Tensor, residual: Tensor | None, then: str | None) -> Tensor:
        geometry, onednn = (self.padding, self.stride, self.dilation, self.groups), torch.ops.mkldnn
        if x.numel() > self.laid_out_for:
            # Otherwise oneDNN lays the weights out anew in every call. The probe's layout suits no larger map.
            self.weight = onednn._reorder_convolution_weight(channels_last(self.weight.to_dense()), *geometry, x.shape)
            self.laid_out_for = x.numel()
        operands = (self.weight, self.bias, *geometry)
        if residual is None:
            return onednn._convolution_pointwise(x, *operands, then or "none", [], None)
        return onednn._convolution_pointwise.binary(x, residual, *operands, "add", 1.0, then, [], None)

    def _matches_output(self, residual: object, x: Tensor) -> bool:
        """The fused kernels do not broadcast."""
        axes = zip(x.shape[2:], self.weight.shape[2:], self.stride, self.padding, self.dilation, strict=True)
        size = [(length + 2 * pad - gap * (side - 1) - 1) // step + 1 for length, side, step, pad, gap in axes]
        expected = ((len(x), len(self.bias), *size), x.dtype)
        plain = not (self.transposed or self.tile)
        return plain and isinstance(residual, Tensor) and (residual.shape, residual.dtype) == expected

    def _untile(self, out: Tensor) -> Tensor:
        """Channels (*tile, C) become pixels, in one copy that stays channels-last."""
        if not self.tile:
            return out
        dims = len(self.tile)
        tiles = out.movedim(1, -1).unflatten(-1, (*self.tile, -1))
        interleaved = tiles.permute(0, *(axis + offset for axis in range(dims) for offset in (1, 1 + dims)), -1)
        size = [length * side for length, side in zip(out.shape[2:], self.tile, strict=True)]
        return interleaved.reshape(len(out), *size, -1).movedim(-1, 1)

    def _along(self, axis: int, values: Tensor) -> Tensor:
        return values.view([-1 if other == axis else 1 for other in range(self.weight.ndim)])


def _finished(out: Tensor, residual: Tensor | None, relu: bool) -> Tensor:
    out = out if residual is None else out.add_(residual)
    return out.relu_() if relu else out


def _onednn_has(dtype: torch.dtype) -> bool:
    available = torch.backends.mkldnn.is_available()
    return available and (dtype == torch.float32 or torch.ops.mkldnn._is_mkldnn_bf16_supported())


def tiles_its_output(conv: Convolution) -> bool:
    """A transposed convolution whose kernels neither overlap nor leave gaps."""
    unpadded = not any(conv.padding) and not any(conv.output_padding)
    return conv.transposed and conv.kernel_size == conv.stride and unpadded and set(conv.dilation) == {1}
