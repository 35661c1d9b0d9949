"""Opening a model of any kind."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import save
from torch import nn

from edcp.errors import InputError, blamed_on
from edcp.files import file_digest
from edcp.networks.importers.kinds import import_model
from edcp.networks.importers.origin import Choices, Constructor
from edcp.networks.model_file import contents, read_model_file, task_of
from edcp.networks.recognise import is_model_file
from edcp.tasks import Task, load_task


def load_model(
    path: str | Path,
    constructor: Constructor | None = None,
    *,
    task: Task | str | Path | None = None,
    trust: bool = False,
    folds: Sequence[int | str] | None = None,
    checkpoint: str | None = None,
    mirroring: bool = True,
    postprocessing: bool = True,
) -> nn.Module:
    """Read a model, in evaluation mode and with its task as `model.task`. No code from it runs without `trust`.

    `path` is a model file, an nnU-Net results folder, a MONAI bundle, or, with `task`, a checkpoint or a TorchScript or
    `torch.export` file. An architecture of your own needs `constructor`: a function of no arguments, or its name as
    `module:function`. `checkpoint` chooses among several sets of weights. `folds` and `postprocessing` are nnU-Net's,
    and `mirroring=False` leaves out the mirror images that the model would average. See docs/models.md.
    """
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    task = task if task is None or isinstance(task, Task) else load_task(task)
    choices = Choices(constructor, task, trust, folds, checkpoint, postprocessing)
    with blamed_on(path), torch.random.fork_rng(devices=[]):
        model = (read_model_file if is_model_file(path) else import_model)(path, choices)
    if not mirroring:
        vars(model)["task"] = vars(model)["task"].model_copy(update={"average_mirrors": False})
    return model


def model_digest(path: Path, model: nn.Module) -> str:
    """Tells apart models that may give other masks: a model file by its bytes, and any other by what was read of it."""
    task: Task = vars(model)["task"]
    if is_model_file(path) and task_of(path) == task:
        return file_digest(path)
    header, tensors = contents(model, task)
    return hashlib.sha256(save(tensors, {"edcp": json.dumps(header)})).hexdigest()
