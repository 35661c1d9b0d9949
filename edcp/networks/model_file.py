"""The model file: safetensors weights, with the task in the header. Loading one never runs code from it."""

import json
import pickle
import pkgutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from edcp.errors import InputError
from edcp.files import written_whole
from edcp.tasks import Task, load_task

VERSION = 1
# By name, so that a ResUNet never waits for MONAI's import.
NETWORKS = {
    "resunet34": "edcp.networks.resunet:ResUNet34",
    "unet3d": "edcp.networks.unet3d:UNet3D",
    "small-unet": "edcp.networks.small_unet:SmallUNet",
}


def build_network(task: Task) -> nn.Module:
    options = (task.preprocessing.spatial_dims, task.norm) if task.built_in == "small-unet" else ()
    return pkgutil.resolve_name(NETWORKS[task.built_in])(task.preprocessing.channels, task.out_channels, *options)


def save_model(model: nn.Module, path: str | Path, task: Task | str, training: dict[str, Any] | None = None) -> None:
    """Write `model` with the preprocessing and region names that `edcp segment` needs.

    `task` may be the name of a built-in task, or of a task's YAML file.
    """
    task = task if isinstance(task, Task) else load_task(task)
    architecture = f"{type(model).__module__}:{type(model).__qualname__}"
    header = {"version": VERSION, "architecture": architecture, "task": task.model_dump(), "training": training}
    weights = {name: value.cpu().clone().contiguous() for name, value in model.state_dict().items()}
    with written_whole(Path(path)) as partial:
        # One key: safetensors writes several in a random order, and the file's hash would vary.
        save_file(weights, partial, {"edcp": json.dumps(header)})


def load_model(path: str | Path, constructor: str | Callable[[], nn.Module] | None = None) -> nn.Module:
    """Read a model, in evaluation mode and with its task as `model.task`.

    An architecture of your own needs `constructor`: a function of no arguments, or its name as `module:function`.
    """
    with _opened(Path(path)) as (architecture, task, file):
        weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    with torch.random.fork_rng(devices=[]):
        if constructor is not None:
            model = _construct(constructor)
        elif architecture == NETWORKS[task.built_in]:
            model = build_network(task)
        else:
            raise InputError(f"{path} holds a {architecture}: name its constructor (--constructor module:function)")
    _fill(model, weights, Path(path))
    model.task = task  # type: ignore[assignment]
    return model.eval()


def task_of(path: Path) -> Task:
    """A model file's task, without its weights."""
    with _opened(path) as (_, task, _):
        return task


def import_checkpoint(path: Path, task: Task, out: Path) -> None:
    """Turn a PyTorch state dict, such as one of VPTTA's released networks, into a model file."""
    try:
        weights = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError) as error:
        raise InputError(f"{path} is not a state dict of plain tensors") from error
    if not isinstance(weights, dict):
        raise InputError(f"{path} holds a {type(weights).__name__}, not a state dict")
    model = build_network(task)
    _fill(model, {name: value for name, value in weights.items() if not name.startswith("res.fc.")}, path)
    save_model(model, out, task)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[str, Task, safe_open]]:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})["edcp"])
            if header["version"] > VERSION:
                raise InputError(f"{path} is a model file of version {header['version']}: upgrade edcp to read it")
            yield header["architecture"], Task(**header["task"]), file
    except (SafetensorError, KeyError, json.JSONDecodeError, ValidationError) as error:
        advice = "load other weights into your model in Python, and give that to edcp.save_model"
        raise InputError(f"{path} is not a whole model file of edcp; {advice} ({error})") from error


def _construct(constructor: str | Callable[[], nn.Module]) -> nn.Module:
    try:
        build = pkgutil.resolve_name(constructor) if isinstance(constructor, str) else constructor
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot import the constructor {constructor!r}: {error}") from error
    try:
        return build()
    except TypeError as error:
        raise InputError(f"the constructor {constructor!r} must need no arguments: {error}") from error


def _fill(model: nn.Module, weights: dict[str, Tensor], path: Path) -> None:
    try:
        model.load_state_dict(weights)
    except RuntimeError as error:
        raise InputError(f"{path} does not fit a {type(model).__name__}: {str(error)[:500]}") from error
