"""Batches of patches, for a task that predicts in windows."""

import numpy as np
import torch
from torch import Tensor

from edcp.datasets.manifests.store import CaseStore
from edcp.imaging.geometry import box_around, whole_box
from edcp.training.batches import Batches

CENTRED_EVERY = 3
CENTRES_PER_LABEL = 256


class Patches(Batches):
    """Each sample gives a patch from anywhere. Every third is instead centred on a label of its case, as in nnU-Net.

    A case that is smaller than `sides` is padded with zeros.
    """

    def __init__(
        self, store: CaseStore, cases: list[str], size: int, seed: int, for_gpu: bool, sides: tuple[int, ...]
    ) -> None:
        super().__init__(store, cases, size, seed, for_gpu)
        self.sides = sides
        self._centres: dict[str, list[np.ndarray]] = {}

    def __call__(self, step: int) -> tuple[Tensor, Tensor]:
        channels = self.store.shape(self.samples[0][0])[1]
        images = torch.zeros(self.size, channels, *self.sides, pin_memory=self.for_gpu)
        labels = torch.zeros(self.size, *self.sides, dtype=torch.uint8, pin_memory=self.for_gpu)
        for index, (name, rows) in enumerate(self.chosen(step)):
            place = step * self.size + index
            random, row, grid = np.random.default_rng([self.seed, place, 1]), rows.start, self.store.shape(name)[2:]
            centre = random.uniform(0, grid)
            if place % CENTRED_EVERY == 0 and (by_label := self._labelled(name)):
                row, *centre = random.choice(by_label[random.integers(len(by_label))])
            image, mask = self.store.patch(name, row, box_around(np.array(centre), np.array(self.sides), grid))
            images.numpy()[index][:, *whole_box(mask.shape)], labels.numpy()[index][whole_box(mask.shape)] = image, mask
        return images, labels

    def _labelled(self, name: str) -> list[np.ndarray]:
        """For each label of the case, some of its voxels as (row, *place)."""
        if name not in self._centres:
            labels = self.store.labels(name)
            places, random = np.flatnonzero(labels), np.random.default_rng(self.seed)
            values = labels.ravel()[places]
            chosen = (random.choice(places[values == label], CENTRES_PER_LABEL) for label in np.unique(values))
            self._centres[name] = [np.column_stack(np.unravel_index(each, labels.shape)) for each in chosen]
        return self._centres[name]
