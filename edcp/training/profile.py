"""The profile of a model's training cases, by which its masks are later judged."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from edcp.datasets.manifests.store import CaseStore
from edcp.imaging.masks import covered
from edcp.quality.profile import measured_profile
from edcp.tasks import Task
from edcp.training.calibration import MOST_CASES


def source_profile(task: Task, store: CaseStore, cases: Sequence[str]) -> dict[str, Any] | None:
    def labelled() -> Iterator[tuple[Tensor, Tensor]]:
        parts = [(name, slice(None)) for name in cases]
        if task.score_per_slice:
            parts = [(name, slice(row, row + 1)) for name in cases for row in range(store.length(name))]
        for part in parts[:: len(parts) // MOST_CASES + 1]:
            labels = store.labels(*part)
            masks = np.stack([covered(labels, members) for members in task.regions.values()], 1)
            yield torch.from_numpy(store.images(*part)), torch.from_numpy(masks)

    return measured_profile(labelled())
