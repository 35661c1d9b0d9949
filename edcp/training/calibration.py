"""Recording what a model's training cases looked like."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edcp.datasets.manifests.store import CaseStore
from edcp.imaging.geometry import bounding_box, box_sides, resize
from edcp.preprocessing import TEMPLATE_SIDE, Calibration
from edcp.tasks import Task

MOST_CASES = 64


def as_trained(task: Task, store: Path, cases: Sequence[str]) -> Task:
    """The calibrated task. If its three channels were always three sequences, one may never fill them."""
    with CaseStore(store) as processed:
        if task.preprocessing.repeats_grey and all(map(processed.has_sequences, cases)):
            task = task.preprocessed(repeat_grey=False)
    return calibrated(task, store, cases)


def calibrated(task: Task, store: Path, cases: Sequence[str]) -> Task:
    """The task with its calibration filled in from these cases. A task that is not cropped by labels needs none."""
    settings = task.preprocessing
    if settings.crop != "labels":
        return task
    scored = slice(None) if settings.layout == "slices" else 0
    shares, extents, thumbnails = [], [], []
    with CaseStore(store) as processed:
        for name in cases[:: len(cases) // MOST_CASES + 1]:
            labels = processed.labels(name)[scored]
            if (structure := bounding_box(labels)) is None:
                continue
            shares.append((box_sides(structure) / labels.shape).mean())
            if spacing := processed.spacing(name):
                extents.append(np.multiply(spacing, labels.shape))
            if settings.finder == "windows":
                thumbnails.append(resize(processed.images(name).mean(axis=1)[scored], [TEMPLATE_SIDE] * labels.ndim))
    if not shares:
        return task
    calibration = Calibration(
        share=float(np.median(shares)),
        millimetres=np.median(extents, axis=0).tolist() if extents else None,
        template=np.mean(thumbnails, axis=0, dtype=float).round(3).ravel().tolist() if thumbnails else None,
    )
    return task.preprocessed(calibration=calibration)
