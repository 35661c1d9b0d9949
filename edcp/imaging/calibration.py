"""Recording how large the labelled structure was in a model's training crops."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edcp.imaging.geometry import bounding_box, box_sides
from edcp.imaging.settings import Calibration
from edcp.imaging.store import CaseStore
from edcp.tasks import Task


def calibrated(task: Task, store: Path, cases: Sequence[str]) -> Task:
    """The task with the medians over these cases filled in. A task that is not cropped by labels needs none."""
    if task.preprocessing.crop != "labels":
        return task
    shares, extents = [], []
    with CaseStore(store) as processed:
        for name in cases:
            labels = processed.labels(name)
            labels = labels if task.preprocessing.layout == "slices" else labels[0]
            if structure := bounding_box(labels):
                shares.append((box_sides(structure) / labels.shape).mean())
                if spacing := processed.spacing(name):
                    extents.append(np.multiply(spacing, labels.shape))
    if not shares:
        return task
    millimetres = tuple(np.median(extents, axis=0).tolist()) if extents else None
    calibration = Calibration(share=float(np.median(shares)), millimetres=millimetres)
    return task.model_copy(update={"preprocessing": task.preprocessing.model_copy(update={"calibration": calibration})})
