"""MONAI's own resampling, for networks that z-score their non-zero voxels afterwards.

Its rounding errors leave about 1e-14 in empty voxels beside the tissue, which then count as tissue. On a brain that
moves the z-scores by up to 0.07 on average, and a network that was trained so expects it.
"""

import numpy as np
import torch
from monai.data import MetaTensor
from monai.transforms import Spacing


def respaced(channel: np.ndarray, affine: np.ndarray, spacing: list[float], shape: list[int]) -> np.ndarray:
    volume = MetaTensor(channel.astype(np.float32, order="C")[None], torch.from_numpy(affine))
    return Spacing(spacing)(volume, output_spatial_shape=shape)[0].numpy()
