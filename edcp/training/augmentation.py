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

    def plain(self, images: Tensor, labels: Tensor, mirror: tuple[int, ...]) -> tuple[Tensor, Tensor]:
        """Flips along `mirror`, small turns and zooms, which move `labels` (N, *size) too; then brightness."""
        grid = affine_grid(
            self._motions(images, mirror).to(self.device, non_blocking=True), list(images.shape), align_corners=False
        )
        images = grid_sample(images, grid, align_corners=False)
        labels = grid_sample(labels[:, None].float(), grid, mode="nearest", align_corners=False)[:, 0]
        return images * self._each(images, 0.8, 1.2, images.shape[1]), labels

    def moderate(self, images: Tensor) -> Tensor:
        """Noise, blur, contrast and gamma, each for about the share of images that nnU-Net gives it."""
        changes = (
            (0.1, self._noise),
            (0.3, self._blur),
            (0.15, self._contrast),
            (0.1, lambda x: -self._gamma(-x)),
            (0.3, self._gamma),
        )
        images = images.clone()
        for share, change in changes:
            if chosen := (self._uniform((len(images),), 0, 1) < share).nonzero()[:, 0].tolist():
                images[chosen] = change(images[chosen])
        return images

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

    def _motions(self, images: Tensor, mirror: tuple[int, ...]) -> Tensor:
        count, dims = len(images), images.ndim - 2
        generators = torch.zeros(count, dims, dims)
        for first, second in itertools.combinations(range(dims), 2):
            generators[:, first, second] = self._uniform((count,), -MOST_TURN, MOST_TURN)
        turns = torch.linalg.matrix_exp(generators - generators.mT)
        # The grid's coordinates run from the last axis to the first.
        mirrored = torch.tensor([axis in mirror for axis in reversed(range(dims))])
        flips = self._uniform((count, 1, dims), -1, 1).sign().where(mirrored, 1) if mirror else 1
        # The grid counts each axis from -1 to 1, so a turn there would shear an image that is not square.
        sides = torch.tensor(images.shape[:1:-1], dtype=torch.float32)
        linear = turns * flips * self._uniform((count, 1, 1), 0.85, 1.15) * sides / sides[:, None]
        return torch.cat([linear, self._uniform((count, dims, 1), -0.05, 0.05)], dim=2)

    def _noise(self, x: Tensor) -> Tensor:
        noise = torch.randn(x.shape, generator=self.random).to(self.device, non_blocking=True)
        return x + noise * x.std(_space(x), keepdim=True) * self._each(x, 0, 0.1)

    def _blur(self, x: Tensor) -> Tensor:
        strength = self._each(x, 0.2, 0.5)
        for axis in _space(x):
            longer = torch.cat([x.narrow(axis, 0, 1), x, x.narrow(axis, -1, 1)], axis)
            x = x.lerp((longer.narrow(axis, 0, x.shape[axis]) + longer.narrow(axis, 2, x.shape[axis])) / 2, strength)
        return x

    def _contrast(self, x: Tensor) -> Tensor:
        stretched = x.mean(_space(x), keepdim=True).lerp(x, self._each(x, 0.75, 1.25, x.shape[1]))
        return stretched.clamp(x.amin(_space(x), keepdim=True), x.amax(_space(x), keepdim=True))

    def _gamma(self, x: Tensor) -> Tensor:
        return _with_moments_of(x, (x - x.amin(_space(x), keepdim=True)) ** self._each(x, 0.7, 1.5, x.shape[1]))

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
        return _with_moments_of(x, mixed)

    def _each(self, images: Tensor, low: float, high: float, channels: int = 1) -> Tensor:
        return self._uniform((len(images), channels, *[1] * (images.ndim - 2)), low, high).to(
            self.device, non_blocking=True
        )

    def _uniform(self, shape: tuple[int, ...], low: float, high: float) -> Tensor:
        return torch.empty(shape).uniform_(low, high, generator=self.random)


def _space(x: Tensor) -> tuple[int, ...]:
    return tuple(range(2, x.ndim))


def _with_moments_of(x: Tensor, changed: Tensor) -> Tensor:
    spread, centre = torch.std_mean(changed, _space(x), keepdim=True)
    return (changed - centre) / (spread + 1e-6) * x.std(_space(x), keepdim=True) + x.mean(_space(x), keepdim=True)
