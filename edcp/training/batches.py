"""Batches as a function of the step, so that a resumed training sees what an unbroken one would."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from edcp.datasets.manifests.store import CaseStore


class Batches:
    """Each epoch takes every picture, slice or volume once, in an order of its own."""

    def __init__(self, store: CaseStore, cases: list[str], size: int, seed: int, for_gpu: bool = False) -> None:
        self.store, self.size, self.seed, self.for_gpu = store, size, seed, for_gpu
        self.samples = [(name, slice(row, row + 1)) for name in cases for row in range(store.length(name))]

    def __call__(self, step: int) -> tuple[Tensor, Tensor]:
        chosen = self.chosen(step)
        return self._joined(self.store.images, chosen), self._joined(self.store.labels, chosen)

    def chosen(self, step: int) -> list[tuple[str, slice]]:
        count = len(self.samples)
        places = (divmod(place, count) for place in range(step * self.size, (step + 1) * self.size))
        return [self.samples[_order(self.seed, epoch, count)[index]] for epoch, index in places]

    def _joined(self, read: Callable[..., np.ndarray], chosen: list[tuple[str, slice]]) -> Tensor:
        like = torch.from_numpy(read(chosen[0][0], slice(0)))  # no rows: only their shape and type
        # From pinned memory a GPU copies the batch while it still works on the last.
        batch = torch.empty(len(chosen), *like.shape[1:], dtype=like.dtype, pin_memory=self.for_gpu)
        for sample, place in zip(chosen, batch.numpy(), strict=True):
            read(*sample, out=place[None])
        return batch


@lru_cache(maxsize=4)
def _order(seed: int, epoch: int, count: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(count)
