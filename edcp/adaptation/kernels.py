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
        self.bias = self.weight.new_zeros(conv.out_channels) if conv.bias is None else conv.bias.detach()
        self.transposed, self.output_padding, self.groups = conv.transposed, conv.output_padding, conv.groups
        self.stride, self.padding, self.dilation = conv.stride, tuple(map(int, conv.padding)), conv.dilation
        aligned = conv.in_channels % 8 == conv.out_channels % 8 == 0
        self.cudnn_fuses = aligned and conv.groups == 1 and self.weight.ndim == 4

    def absorb(self, scale: Tensor, shift: Tensor) -> None:
        """Take in a scale and shift of each output channel."""
        along_outputs = [-1 if axis == int(self.transposed) else 1 for axis in range(self.weight.ndim)]
        self.weight = channels_last((self.weight * scale.view(along_outputs)).to(self.weight.dtype))
        self.bias = (self.bias * scale + shift).to(self.weight.dtype)

    def forward(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        x = x.to(self.weight.dtype)
        if residual is not None and not self._matches_output(residual, x):
            out = self._convolve(x, None, relu=False) + residual
            return out.relu_() if self.relu else out
        return self._convolve(x, residual, self.relu).to(self.dtype)

    def _convolve(self, x: Tensor, residual: Tensor | None, relu: bool) -> Tensor:
        if x.is_cpu and not self.transposed and torch.backends.mkldnn.is_available():
            return self._with_onednn(x, residual, "relu" if relu else None)
        geometry = (self.stride, self.padding, self.dilation)
        if x.is_cuda and not self.transposed and relu and self.cudnn_fuses:
            if residual is None:
                return torch.cudnn_convolution_relu(x, self.weight, self.bias, *geometry, 1)
            return torch.cudnn_convolution_add_relu(x, self.weight, residual, 1, self.bias, *geometry, 1)
        out = torch.convolution(x, self.weight, self.bias, *geometry, self.transposed, self.output_padding, self.groups)
        out = out if residual is None else out.add_(residual)
        return out.relu_() if relu else out

    def _with_onednn(self, x: Tensor, residual: Tensor | None, then: str | None) -> Tensor:
        geometry, onednn = (self.padding, self.stride, self.dilation, self.groups), torch.ops.mkldnn
        if not self.weight.is_mkldnn:
            # Otherwise oneDNN lays the weights out anew in every call.
            self.weight = onednn._reorder_convolution_weight(self.weight, *geometry, x.shape)
        operands = (self.weight, self.bias, *geometry)
        if residual is None:
            return onednn._convolution_pointwise(x, *operands, then or "none", [], None)
        return onednn._convolution_pointwise.binary(x, residual, *operands, "add", 1.0, then, [], None)

    def _matches_output(self, residual: object, x: Tensor) -> bool:
        """The fused kernels do not broadcast."""
        axes = zip(x.shape[2:], self.weight.shape[2:], self.stride, self.padding, self.dilation, strict=True)
        size = [(length + 2 * pad - gap * (side - 1) - 1) // step + 1 for length, side, step, pad, gap in axes]
        expected = ((len(x), len(self.bias), *size), x.dtype)
        return isinstance(residual, Tensor) and not self.transposed and (residual.shape, residual.dtype) == expected
