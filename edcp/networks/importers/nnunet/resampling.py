"""nnU-Net's default resampling, one axis at a time.

Its cubic spline takes 64 values for each voxel, in float64. But the spline is a product of one matrix for each axis.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from scipy.ndimage import zoom
from torch import Tensor

ANISOTROPY = 3


def thick_axis(*spacings: Sequence[float]) -> int | None:
    """The axis along which nnU-Net takes the nearest plane. The first spacing that is far from even decides."""
    for spacing in map(np.array, spacings):
        if spacing.max() / spacing.min() > ANISOTROPY:
            axes = np.flatnonzero(spacing == spacing.max())
            return int(axes[0]) if len(axes) == 1 else None
    return None


def places(old: int, new: int, nearest: bool) -> np.ndarray:
    """Where the new voxels' centres lie among the old."""
    centres = (old / new * (np.arange(new) + 0.5) - 0.5).clip(0, old - 1)
    return np.floor(centres + 0.5) if nearest else centres


def cubic(channel: Tensor, shape: Sequence[int], thick: int | None) -> Tensor:
    """No value leaves the range of the channel, or with a `thick` axis, that of its plane."""
    if channel.shape == tuple(shape):
        return channel
    axes = [axis for axis in range(3) if axis != thick]
    if thick is not None and channel.shape[thick] != shape[thick]:
        channel = channel.index_select(thick, torch.from_numpy(places(channel.shape[thick], shape[thick], True)).long())
    lowest, highest = channel.amin(axes, keepdim=True), channel.amax(axes, keepdim=True)
    for axis in sorted(axes, key=lambda axis: shape[axis] / channel.shape[axis]):
        if channel.shape[axis] != shape[axis]:
            channel = _along(axis, _spline(channel.shape[axis], shape[axis]), channel)
    return channel.clamp_(lowest, highest)


def _along(axis: int, matrix: Tensor, channel: Tensor) -> Tensor:
    if axis == 0:
        return (matrix @ channel.flatten(1)).unflatten(1, channel.shape[1:])
    return matrix @ channel if axis == 1 else channel @ matrix.T


@lru_cache(16)
def _spline(old: int, new: int) -> Tensor:
    """What each old voxel gives each new one."""
    matrix = np.stack([zoom(voxel, new / old, order=3, mode="nearest", grid_mode=True) for voxel in np.eye(old)], 1)
    # The tails would be denormal in float32, and slow.
    return torch.tensor(np.where(np.abs(matrix) < 1e-12, 0, matrix), dtype=torch.float32)
