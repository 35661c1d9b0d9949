"""What is kept of a case to judge its mask by. Large logits are read a piece at a time, and never copied."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from edcp.networks import outputs
from edcp.quality.grid import as_planes, averaged, sampled

VALUES_AT_ONCE = 2**20


class Totals(NamedTuple):
    """`images` (planes, C, H, W) and `masks` (R, planes, H, W) are on the coarse grid.

    `sureness` is each region's mean probability inside its mask, and `peaks` its highest at any pixel of the case.
    """

    images: np.ndarray
    masks: np.ndarray
    sureness: list[float]
    peaks: list[float]
    entropy: float


class Tally:
    """Nothing waits for a GPU until the totals are asked for."""

    def __init__(self, images: Tensor, activation: str) -> None:
        self._images, self._activation = averaged(as_planes(images)), activation
        self._pieces: list[tuple[Tensor, ...]] = []
        self._unread: list[Tensor] = []

    def add(self, logits: Tensor) -> None:
        """`logits` (N, K, *size) are the case's next slices, or all of it."""
        planes = as_planes(logits)
        if len(planes) == len(self._images) and planes.numel() <= VALUES_AT_ONCE:
            # A small case is cheaper to copy than to read, and its quality may never be asked for.
            self._unread = [planes.clone()]
        else:
            self._pieces += map(self._read, planes.split(max(1, VALUES_AT_ONCE // planes[0].numel())))

    def totals(self) -> Totals:
        pieces = [*self._pieces, *map(self._read, self._unread)]
        masks, inside, peaks, entropy = (torch.cat(each).cpu().numpy() for each in zip(*pieces, strict=True))
        masks = masks.swapaxes(0, 1)
        sureness = inside.sum(0) / [max(np.count_nonzero(mask), 1) for mask in masks]
        return Totals(
            self._images.cpu().numpy(), masks, sureness.tolist(), peaks.max(0).tolist(), float(entropy.mean())
        )

    def _read(self, planes: Tensor) -> tuple[Tensor, ...]:
        coarse = sampled(planes).float().contiguous()
        masks = outputs.regions(coarse, self._activation)
        likely = outputs.probabilities(planes.float(), self._activation)[:, -masks.shape[1] :]
        entropy = outputs.entropy(coarse, self._activation).mean((1, 2, 3))
        return masks, (sampled(likely) * masks).sum((2, 3)), likely.amax((2, 3)), entropy
