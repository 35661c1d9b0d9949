"""The model file: safetensors weights, with the task in the header. It holds data, and never asks to be unpickled."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from edcp.errors import InputError
from edcp.files import written_whole
from edcp.networks.built_in import NETWORKS, build_network
from edcp.networks.described import Described, carried_task, described
from edcp.networks.importers.kinds import rebuild
from edcp.networks.importers.origin import Choices, Origin, construct
from edcp.networks.importers.weights import fill
from edcp.tasks import Task, load_task

VERSION = 2
# A module's name cannot be empty, so no weight's name begins with a dot.
STATISTICS, FILES = ".source_statistics/", ".files/"


def save_model(
    model: nn.Module, path: str | Path, task: Task | str | None = None, training: dict[str, Any] | None = None
) -> None:
    """Write `model` with the preprocessing and region names that `edcp segment` needs.

    `task` may be the name of a built-in task, or of a task's YAML file. A loaded model has its own.
    """
    task = task or carried_task(model)
    if task is None:
        raise InputError(f"{path}: this model has no task, so save_model needs one")
    header, tensors = contents(model, task if isinstance(task, Task) else load_task(task))
    with written_whole(Path(path)) as partial:
        # One key: safetensors writes several in a random order, and the file's hash would vary.
        save_file(tensors, partial, {"edcp": json.dumps(header | {"training": training})})


def contents(model: nn.Module, task: Task) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The header and tensors of the model's file. A tensor with several names is kept once."""
    origin, model = getattr(model, "origin", None), model.module if isinstance(model, Described) else model
    first_names: dict[Any, str] = {}
    tensors, tied = {}, {}
    for name, value in (weights := model.state_dict()).items():
        first = first_names.setdefault((value.device, value.data_ptr(), value.shape, value.stride(), value.dtype), name)
        if first == name:
            tensors[name] = weights[name]
        else:
            tied[name] = first
    tensors |= {STATISTICS + name: value for name, value in (getattr(model, "source_statistics", None) or {}).items()}
    architecture = f"{type(model).__module__}:{type(model).__qualname__}"
    header = {"version": VERSION, "architecture": architecture, "task": task.model_dump(), "tied": tied}
    if profile := getattr(model, "source_profile", None):
        header["profile"] = profile
    if isinstance(origin, Origin):
        header["origin"] = {"kind": origin.kind, "settings": origin.settings}
        tensors |= {FILES + name: torch.tensor(np.frombuffer(data, np.uint8)) for name, data in origin.files.items()}
    return header, {name: value.detach().cpu().clone().contiguous() for name, value in tensors.items()}


def read_model_file(path: Path, choices: Choices) -> nn.Module:
    choices.allow_only("a model file", "constructor")
    with _opened(path) as (header, task, file):
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    statistics, files = _taken(tensors, STATISTICS), _taken(tensors, FILES)
    origin = header.get("origin") and Origin(
        **header["origin"], files={k: v.numpy().tobytes() for k, v in files.items()}
    )
    if choices.constructor is not None:
        if origin and origin.kind != "checkpoint":
            choices.allow_only("an imported model that builds its own network")
        model = construct(choices.constructor)
    elif origin:
        model = rebuild(origin, choices)
    elif header["architecture"] == NETWORKS[task.built_in]:
        model = build_network(task)
    else:
        raise ValueError(f"it holds a {header['architecture']}: name its constructor (--constructor module:function)")
    fill(model, tensors | {name: tensors[first] for name, first in header.get("tied", {}).items()})
    if statistics:
        vars(model)["source_statistics"] = statistics
    if "profile" in header:
        vars(model)["source_profile"] = header["profile"]
    return described(model, task, origin)


def task_of(path: Path) -> Task:
    """A model file's task, without its weights."""
    with _opened(path) as (_, task, _):
        return task


def training_of(path: Path) -> dict[str, Any] | None:
    with _opened(path) as (header, _, _):
        return header.get("training")


@contextmanager
def _opened(path: Path) -> Iterator[tuple[dict[str, Any], Task, safe_open]]:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})["edcp"])
            if header["version"] > VERSION:
                raise InputError(f"{path} is a model file of version {header['version']}: upgrade edcp to read it")
            yield header, Task(**(_first_task(header) if header["version"] == 1 else header["task"])), file
    except (SafetensorError, KeyError, json.JSONDecodeError, ValidationError) as error:
        raise InputError(f"{path} is not a whole model file of edcp ({error})") from error


def _first_task(header: dict[str, Any]) -> dict[str, Any]:
    """Version 1 trained every 2D network on mirror images, and let a grey volume fill the default three channels.

    Its percentiles took 0 for the background.
    """
    task, preprocessing = header["task"], header["task"]["preprocessing"]
    if preprocessing["intensity"] == "percentile":
        preprocessing["from_zero"] = True
    if preprocessing["layout"] == "volume":
        grey = {"repeat_grey": True} if preprocessing["channels"] == 3 else {}
        return task | {"preprocessing": preprocessing | grey}
    return task | {"mirror": (0, 1)} if header.get("training") else task


def _taken(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): tensors.pop(name) for name in list(tensors) if name.startswith(prefix)}
