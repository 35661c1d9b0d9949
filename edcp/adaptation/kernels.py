"""A frozen convolution that also adds a residual and applies ReLU, in one kernel where the backend has one."""

import torch
from torch import Tensor, nn

from edcp.adaptation.precision import Convolution
from edcp.hardware import channels_last


class FusedConvolution(nn.Module):
    """Computes in the type of `conv`'s weights and returns `dtype`. For inference only."""

    def __init__(self, conv: Convolution, dtype: torch.dtype) -> None:
        super().__init__()
        self.weight, self.dtype, self.relu = conv.weight.detach(), dtype, False
        self.bias = self.weight.new_zeros(conv.out_channels).float() if conv.bias is None else conv.bias.data.float()
        self.transposed, self.output_padding, self.groups = conv.transposed, conv.output_padding, conv.groups
        self.stride, self.padding, self.dilation = conv.stride, tuple(map(int, conv.padding)), conv.dilation
        self.compute_dtype = self.weight.dtype
        self.packed_for: torch.Size | None = None

    def absorb_after(self, scale: Tensor, shift: Tensor) -> None:
        """Take in a scale and shift of each output channel."""
        self.weight = self.weight * self._along(int(self.transposed), scale)
        self.bias = self.bias * scale + shift

    def can_absorb_before(self) -> bool:
        """A shift of the input is one constant for each output channel only if no kernel reaches past the edge."""
        return not any(self.padding) and not self.transposed and self.groups == 1

    def absorb_before(self, scale: Tensor, shift: Tensor) -> None:
        """Take in a scale and shift of each input channel."""
        self.bias = self.bias + (self.weight * self._along(1, shift)).flatten(1).sum(1)
        self.weight = self.weight * self._along(1, scale)

    def finish(self) -> None:
        self.weight, self.bias = channels_last(self.weight.to(self.compute_dtype)), self.bias.to(self.compute_dtype)

    def forward(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        x = x.to(self.compute_dtype)
        if self.transposed or not x.is_cpu:
            geometry = (self.stride, self.padding, self.dilation, self.transposed, self.output_padding, self.groups)
            out = torch.convolution(x, self.weight, self.bias, *geometry)
            out = out if residual is None else out + residual
            return (out.relu_() if self.relu else out).to(self.dtype)
        return self._on_cpu(x, residual).to(self.dtype)

    def _on_cpu(self, x: Tensor, residual: Tensor | None) -> Tensor:
        geometry = (self.padding, self.stride, self.dilation, self.groups)
        if self.packed_for != x.shape:
            # Otherwise oneDNN lays the weights out anew in every call.
            self.packed = torch.ops.mkldnn._reorder_convolution_weight(self.weight, *geometry, x.shape)
            self.packed_for = x.shape
        convolve, then = torch.ops.mkldnn._convolution_pointwise, "relu" if self.relu else None
        if residual is None:
            return convolve(x, self.packed, self.bias, *geometry, then or "none", [], None)
        return convolve.binary(x, residual.to(x.dtype), self.packed, self.bias, *geometry, "add", 1.0, then, [], None)

    def _along(self, axis: int, values: Tensor) -> Tensor:
        return values.view([-1 if other == axis else 1 for other in range(self.weight.ndim)])
