"""Smooth noise and ellipsoids on a grid that runs from -1 to 1 along each axis."""

from collections.abc import Sequence

import numpy as np

Grid = Sequence[np.ndarray]


def unit_grid(shape: Sequence[int]) -> Grid:
    """Sparse coordinates: they broadcast to the whole grid, but take no memory."""
    return np.meshgrid(
        *((np.arange(side, dtype=np.float32) * 2 + 1) / side - 1 for side in shape), indexing="ij", sparse=True
    )


def radius(grid: Grid, centre: Sequence[float] | np.ndarray, radii: Sequence[float] | np.ndarray) -> np.ndarray:
    """0 at the ellipsoid's centre and 1 on its surface."""
    terms = (
        ((axis - float(middle)) / float(extent)) ** 2 for axis, middle, extent in zip(grid, centre, radii, strict=True)
    )
    return np.sqrt(sum(terms))


def smooth_noise(random: np.random.Generator, shape: Sequence[int], cells: int) -> np.ndarray:
    """Noise of about unit spread that varies over `cells` cells a side, whatever the grid's size."""
    noise = random.standard_normal((cells + 1,) * len(shape), np.float32)
    for axis, side in enumerate(shape):
        place = (np.arange(side, dtype=np.float32) + 0.5) * cells / side
        below = place.astype(int)
        share = (place % 1).reshape(-1, *[1] * (len(shape) - axis - 1))
        share = share * share * (3 - 2 * share)
        noise = noise.take(below, axis) * (1 - share) + noise.take(below + 1, axis) * share
    return noise


def soften(image: np.ndarray, sigma: float | Sequence[float]) -> np.ndarray:
    from scipy import ndimage

    return ndimage.gaussian_filter(image, sigma, mode="nearest", truncate=3)
