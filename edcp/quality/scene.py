"""A few numbers for how a scan looks. A profile stores them, so a change here needs its next version."""

import numpy as np
import torch
from torch.nn.functional import adaptive_avg_pool2d

MOST_PLANES = 16
QUANTILES = np.array([0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98])
TINY = 1e-6
# The mean step between neighbours, in deviations. Noise alone has about 1.13.
NOISE_STEP = 1.0


class Scene:
    """A case's images (planes, C, H, W) on the coarse grid. `grey` is in z-scores, and `step` its mean slope."""

    def __init__(self, images: np.ndarray) -> None:
        grey, few = images.mean(1), slice(None, None, -(-len(images) // MOST_PLANES))
        self.grey = _z_scores(grey)
        self._images, self._few = images[few], self.grey[few]
        self._slopes = self._differences(1, 1), self._differences(2, 1)
        self.step = sum(map(_mean, self._slopes)) / 2
        low, high = grey.min(), grey.max()
        self.is_blank = bool(high - low <= 10 * TINY * abs(high) or self.step > NOISE_STEP)

    def look(self) -> dict[str, np.ndarray]:
        """Where it is bright and where it has edges, how fine its detail is, its tones, and how its channels differ."""
        grey, (down, across) = self._few, self._slopes
        edges = (down[:, :, 1:] + across[:, 1:]).mean(0) if min(grey.shape[1:]) > 1 else np.zeros((1, 1))
        lags = [(axis, lag) for axis in (1, 2) for lag in (1, 3, grey.shape[axis] // 8, grey.shape[axis] // 3)]
        channels = np.stack([_z_scores(channel) for channel in self._images[..., ::2, ::2].swapaxes(0, 1)])
        tones = np.sort(grey.ravel()[::7])
        return {
            "layout": _shrunk(grey.mean(0), 8),
            "edges": np.log(_shrunk(edges, 4) / (2 * self.step + TINY) + 0.1),
            "detail": np.log([_mean(self._differences(*lag)) + 1e-3 for lag in lags]),
            "tones": tones[(QUANTILES * len(tones)).astype(int)],
            "colour": np.log((channels - channels.mean(0)).std((1, 2, 3)) + 0.02),
        }

    def _differences(self, axis: int, lag: int) -> np.ndarray:
        grey, lag = self._few.swapaxes(0, axis), max(lag, 1)
        return np.abs(grey[lag:] - grey[:-lag]).swapaxes(0, axis)


def _mean(values: np.ndarray) -> float:
    """0 for no values, as between the rows of an image that has one."""
    return float(values.sum()) / max(values.size, 1)


def _z_scores(values: np.ndarray) -> np.ndarray:
    centred = values - _mean(values)
    return centred / (_mean(centred * centred) ** 0.5 + TINY)


def _shrunk(plane: np.ndarray, side: int) -> np.ndarray:
    return adaptive_avg_pool2d(torch.from_numpy(plane)[None], side).numpy().ravel()
