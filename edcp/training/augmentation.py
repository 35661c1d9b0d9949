"""Augmenting a batch (N, C, *size) on its device, in 2D and 3D. Each image gets its own random values."""

import itertools
import math

import torch
from torch import Tensor
from torch.nn.functional import affine_grid, conv2d, conv3d, grid_sample, pad

MOST_TURN = math.radians(15)
CURVE_KNOTS = 5


class Augmentation:
    def __init__(self, random: torch.Generator, device: torch.device) -> None:
        self.random, self.device = random, device

    def plain(self, images: Tensor, labels: Tensor, mirror: bool) -> tuple[Tensor, Tensor]:
        """Flips, small turns and zooms, which move `labels` (N, *size) too; then brightness for each channel."""
        grid = affine_grid(
            self._motions(images, mirror).to(self.device, non_blocking=True), list(images.shape), align_corners=False
        )
        images = grid_sample(images, grid, align_corners=False)
        labels = grid_sample(labels[:, None].float(), grid, mode="nearest", align_corners=False)[:, 0]
        return images * self._each(images, 0.8, 1.2, images.shape[1]), labels

    def strong(self, images: Tensor) -> Tensor:
        """Random intensity curves, then random convolutions: shapes stay, and little else does."""
        low = images.amin(tuple(range(1, images.ndim)), keepdim=True).clamp(max=0)
        span = images.amax(tuple(range(1, images.ndim)), keepdim=True).clamp(min=1) - low
        x = (images - low) / span
        for change in (self._curve, self._convolve):
            # Some images are spared: with larger shares a short training no longer learns its own domain.
            x = x.lerp(change(x), self._each(x, -0.5, 0.8).clamp(min=0))
        # Where a scan has no signal it has none under any protocol.
        return (x * span + low).where(images != 0, 0)

    def _motions(self, images: Tensor, mirror: bool) -> Tensor:
        count, dims = len(images), images.ndim - 2
        generators = torch.zeros(count, dims, dims)
        for first, second in itertools.combinations(range(dims), 2):
            generators[:, first, second] = self._uniform((count,), -MOST_TURN, MOST_TURN)
        turns = torch.linalg.matrix_exp(generators - generators.mT)
        flips = self._uniform((count, 1, dims), -1, 1).sign() if mirror else 1
        # The grid counts each axis from -1 to 1, so a turn there would shear an image that is not square.
        sides = torch.tensor(images.shape[:1:-1], dtype=torch.float32)
        linear = turns * flips * self._uniform((count, 1, 1), 0.85, 1.15) * sides / sides[:, None]
        return torch.cat([linear, self._uniform((count, dims, 1), -0.05, 0.05)], dim=2)

    def _curve(self, x: Tensor) -> Tensor:
        """Straight lines between random heights; they may fall, as between one MR sequence and another."""
        heights = self._each(x, 0, 1, x.shape[1] * CURVE_KNOTS).unflatten(1, (-1, CURVE_KNOTS))
        position = x * (CURVE_KNOTS - 1)
        ramps = (heights.diff(dim=2)[:, :, knot] * (position - knot).clamp(0, 1) for knot in range(CURVE_KNOTS - 1))
        return sum(ramps, heights[:, :, 0])

    def _convolve(self, x: Tensor) -> Tensor:
        count, channels, dims = len(x), x.shape[1], x.ndim - 2
        kernels = torch.randn(count * channels, channels, *[3] * dims, generator=self.random).to(
            self.device, non_blocking=True
        )
        stacked = pad(x.flatten(0, 1)[None], [1, 1] * dims, mode="replicate")
        mixed = (conv2d if dims == 2 else conv3d)(stacked, kernels, groups=count).reshape(x.shape)
        axes = tuple(range(2, x.ndim))
        spread, centre = torch.std_mean(mixed, axes, keepdim=True)
        return (mixed - centre) / (spread + 1e-6) * x.std(axes, keepdim=True) + x.mean(axes, keepdim=True)

    def _each(self, images: Tensor, low: float, high: float, channels: int = 1) -> Tensor:
        return self._uniform((len(images), channels, *[1] * (images.ndim - 2)), low, high).to(
            self.device, non_blocking=True
        )

    def _uniform(self, shape: tuple[int, ...], low: float, high: float) -> Tensor:
        return torch.empty(shape).uniform_(low, high, generator=self.random)
