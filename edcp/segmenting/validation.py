"""Scoring a model on labelled cases, by the steps of `edcp segment`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edcp.adaptation.wrapping import adapt
from edcp.datasets.manifests.manifest import Case
from edcp.errors import blamed_on
from edcp.imaging.channels import read_channels
from edcp.imaging.masks import labels_on_grid
from edcp.imaging.read import read_mask
from edcp.inference.case import predict
from edcp.inference.preparation import preparer_for
from edcp.networks.loading import load_model
from edcp.progress import progress
from edcp.segmenting.measures import region_scores
from edcp.segmenting.run import finder_for
from edcp.tasks import Task


def mean_dice(model_path: Path, cases: Sequence[Case], device: str | None) -> dict[str, float]:
    """For each region, on the scans' own grids. The masks, which must be canonical, do not place the crops."""
    model = load_model(model_path)
    task: Task = model.task  # type: ignore[assignment]
    adapter, prepare = adapt(model, "source", device=device), preparer_for(model)
    finder, scores = finder_for(task, adapter), []
    for case in progress(cases, "Validating", len(cases)):
        scan = read_channels(case.images, task.preprocessing.layout)
        with blamed_on(case.image):
            images, restore = prepare(shown := finder.shown(scan), finder.box(shown))
            labels = restore(predict(adapter, images, task).logits)
            scores.append(region_scores(labels, labels_on_grid(read_mask(case.mask), scan, task), scan, task))
    return {name: float(np.mean([score[f"{name}_dice"] for score in scores])) for name in task.regions}
