"""From a scan to a model's input and back, in the way that the model was trained."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from torch import nn

from edcp.imaging.geometry import Box
from edcp.imaging.preprocess import network_input
from edcp.imaging.probabilities import restore_probabilities
from edcp.imaging.restore import Restore, restore_labels
from edcp.imaging.scan import Scan
from edcp.networks.importers.kinds import importer
from edcp.networks.importers.origin import Origin
from edcp.tasks import Task


class Prepared(NamedTuple):
    """`images` is float32 (N, C, *size), and `restore` takes their logits."""

    images: np.ndarray
    restore: Restore


Preparer = Callable[[Scan, Box], Prepared]


def preparer_for(model: nn.Module) -> Preparer:
    """The result keeps no reference to the model."""
    task: Task = model.task  # type: ignore[assignment]
    origin = getattr(model, "origin", None)
    if isinstance(origin, Origin) and origin.kind in ("nnunet", "bundle"):
        steps = importer(origin.kind).Steps(origin, task)
        return lambda scan, _: Prepared(*steps(scan))
    return partial(_by_task, task)


def _by_task(task: Task, scan: Scan, box: Box) -> Prepared:
    labels = partial(restore_labels, scan=scan, box=box, task=task)
    probabilities = partial(restore_probabilities, scan=scan, box=box, task=task)
    return Prepared(network_input(scan, box, task.preprocessing), Restore(labels, probabilities))
