"""From one case's network input to its prediction."""

import time
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from edcp.adaptation.adapter import Adapter
from edcp.inference.mirrors import mirrored
from edcp.inference.windows import in_windows, windows_of
from edcp.networks import outputs
from edcp.quality.assessment import Assessment
from edcp.tasks import Task


@dataclass(frozen=True)
class Prediction:
    """`logits` is float32 (N, K, *size).

    `notes` are what the adapter says of the case, and `cost` what it spent on it. Each key is a column's name.
    """

    logits: np.ndarray
    activation: str
    notes: dict[str, float | bool | str]
    cost: dict[str, float]
    assessment: Assessment

    @cached_property
    def regions(self) -> np.ndarray:
        """Boolean (N, R, *size), without a softmax's background."""
        return outputs.regions(torch.from_numpy(self.logits), self.activation).numpy()


def is_one_patient(images: np.ndarray, task: Task) -> bool:
    """Whether `images` are a patient's slices, and not a picture, a 3D volume or a slice that is scored alone."""
    return task.preprocessing.layout == "slices" and (len(images) > 1 or not task.score_per_slice)


def as_trained(adapter: Adapter, images: Tensor, task: Task, *, exact: bool = True) -> Tensor:
    """Adapt to one case (N, C, *size), and give its logits through the task's windows and mirrors.

    Unless `exact`, a window that clearly shows only background is not mirrored further, as in `edcp segment`.
    """
    if not task.windows and not task.average_mirrors:
        return adapter.volume(images)
    with adapter.all_or_nothing():
        adapter.learn(windows_of(images, task.windows))
        axes = task.mirror if task.average_mirrors else ()
        predict = partial(mirrored, adapter.predict, axes, settle=None if exact else adapter.activation)
        logits = in_windows(predict, images, task.windows) if task.windows else predict(images)
        adapter.assess(images, logits)
    return logits


def predict(adapter: Adapter, images: np.ndarray, task: Task, exact: bool = True) -> Prediction:
    """`images` (N, C, *size) is one case: a picture, a volume, or the slices of one patient."""
    updates, forward, backward = adapter.updates, adapter.forward_passes, adapter.backward_passes
    started = time.perf_counter()
    logits = as_trained(adapter, torch.from_numpy(images), task, exact=exact)
    cost = {
        "seconds": time.perf_counter() - started,
        "trained": int(adapter.updates > updates),
        "forward_passes": adapter.forward_passes - forward,
        "backward_passes": adapter.backward_passes - backward,
        "parameters": adapter.parameter_count,
    }
    return Prediction(logits.numpy(), adapter.activation, dict(adapter.notes), cost, adapter.assessment)
