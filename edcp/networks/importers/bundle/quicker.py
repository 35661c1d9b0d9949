"""The two operations that take most of the time of a bundle's transforms, done in quicker ways with the same result."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map

SLANT = 1e-9  # of an image's side: what rounding leaves in a matrix that only scales and shifts


class Quicker(TorchFunctionMode):
    """A change of spacing is made one axis at a time, with no grid of three float64 numbers for each voxel.

    `affine_grid` then gives a stand-in. Any use of it but linear sampling gets the real grid after all.
    """

    def __init__(self) -> None:
        super().__init__()
        self._grids: dict[int, tuple[Tensor, Tensor, list[int], bool]] = {}

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, arguments: Any = (), keywords: Any = None
    ) -> Any:
        keywords = keywords or {}
        if function is affine_grid and _only_scales(arguments[0]):
            stand_in = torch.empty(0)
            self._grids[id(stand_in)] = (stand_in, arguments[0], arguments[1], keywords["align_corners"])
            return stand_in
        if function is grid_sample and id(arguments[1]) in self._grids and keywords["mode"] == "bilinear":
            return _by_axis(arguments[0], *self._grids[id(arguments[1])][1:], partial(grid_sample, **keywords))
        if self._grids:
            arguments, keywords = tree_map(self._real, (arguments, keywords))
        if function is torch.argmax and len(arguments) + len(keywords.keys() & {"dim"}) > 1:
            return torch.max(*arguments, **keywords)[1]  # several times as fast over the first axis
        return function(*arguments, **keywords)

    def _real(self, value: Any) -> Any:
        return affine_grid(*self._grids[id(value)][1:]) if id(value) in self._grids else value


def _only_scales(theta: Tensor) -> bool:
    linear = theta[0, :, :-1]
    return len(theta) == 1 and bool((linear - linear.diag().diag()).abs().max() < SLANT)


def _by_axis(image: Tensor, theta: Tensor, size: list[int], corners: bool, sample: Callable[..., Tensor]) -> Tensor:
    """PyTorch's own sampling of an identity matrix says what each old voxel gives each new one."""
    theta, kind = theta[0].as_subclass(Tensor), image.dtype
    image = image.float()
    for axis in sorted(range(2, image.ndim), key=lambda axis: size[axis] / image.shape[axis]):
        row = image.ndim - 1 - axis  # `theta` begins with the last axis
        along = theta.new_tensor([[[theta[row, row], 0, theta[row, -1]], [0, 0, 0]]])
        voxels = torch.eye(image.shape[axis], dtype=theta.dtype, device=theta.device)[None, :, None]
        matrix = sample(voxels, affine_grid(along, [1, 1, 2, size[axis]], corners))[
            0, :, 0
        ].float()  # one row would warn
        if axis == image.ndim - 1:
            image = image @ matrix
        else:
            image = (matrix.T @ image.flatten(axis + 1)).unflatten(-1, image.shape[axis + 1 :])
    return image.to(kind)
