"""Unlabelled scans as a network's input, by the steps of `edcp segment`."""

from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor, nn

from edcp.adaptation.wrapping import adapt
from edcp.errors import InputError, blamed_on
from edcp.imaging.preprocess import require_layout
from edcp.inference.preparation import preparer_for
from edcp.progress import progress
from edcp.segmenting.inputs import find_inputs
from edcp.segmenting.left_out import LeftOut
from edcp.segmenting.run import finder_for
from edcp.segmenting.sequences import with_channels_joined
from edcp.tasks import Task


def prepared_scans(model: nn.Module, folder: Path) -> Iterator[Tensor]:
    """Each case as (N, C, *size). A scan that cannot be used is an error, since the few others would weigh more."""
    task: Task = model.task  # type: ignore[assignment]
    settings, left_out = task.preprocessing, LeftOut()
    items = with_channels_joined(find_inputs([folder], lambda _: "", left_out), settings.channel_names, left_out)
    if left_out.problems or not items:
        raise InputError(next(iter(left_out.problems), f"{folder}: there is no scan here"))
    prepare, finder = preparer_for(model), finder_for(task, adapt(model, "source"))
    for item in progress(items, "Measuring", len(items)):
        with blamed_on(item.path):
            scan = item.read(settings.layout)
            require_layout(scan, settings)
            images = prepare(shown := finder.shown(scan), finder.box(shown)).images
        yield torch.from_numpy(images)
