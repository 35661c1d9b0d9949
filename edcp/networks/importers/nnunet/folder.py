"""Finding a results folder's folds, checkpoints and post-processing."""

import json
from pathlib import Path
from typing import Any

from torch import nn

from edcp.errors import blamed_on
from edcp.networks.described import described
from edcp.networks.ensemble import Ensemble
from edcp.networks.importers.nnunet.plans import Plans, build, network_builder
from edcp.networks.importers.nnunet.postprocessing import read_postprocessing
from edcp.networks.importers.origin import Choices, Origin
from edcp.networks.importers.weights import fill, find_weights, read_checkpoint

# The rest of dataset.json may name people and the training cases' files.
DATASET_KEYS = ("labels", "regions_class_order", "channel_names", "modality", "file_ending")


def read(path: Path, choices: Choices) -> nn.Module:
    """`path` is the folder that holds plans.json, one of its folds, or a checkpoint in one."""
    choices.allow_only("an nnU-Net model", "folds", "checkpoint", "postprocessing")
    files = _checkpoints(path.absolute(), choices)
    folder = files[0].parent.parent
    first = _read(files[0], choices)
    dataset = _json(folder / "dataset.json")
    settings = {
        "plans": _json(folder / "plans.json"),
        "dataset": {key: dataset[key] for key in DATASET_KEYS if key in dataset},
        "configuration": first["init_args"]["configuration"],
        "builder": network_builder(first["trainer_name"]),
        "folds": [file.parent.name.removeprefix("fold_") for file in files],
    }
    settings["postprocessing"] = read_postprocessing(folder, settings["folds"]) if choices.postprocessing else []
    origin = Origin("nnunet", settings)
    model = build(origin, choices)
    for member, file in zip(model.members if isinstance(model, Ensemble) else [model], files, strict=True):
        content = first if file == files[0] else _read(file, choices)
        with blamed_on(file):
            fill(member, find_weights(member, content["network_weights"]))
    return described(model, Plans(origin).task(first.get("inference_allowed_mirroring_axes") or ()), origin)


def _checkpoints(path: Path, choices: Choices) -> list[Path]:
    if path.is_file():
        choices.allow_only("one checkpoint of nnU-Net", "postprocessing")
        return [path]
    if not (path / "plans.json").is_file():
        choices.allow_only("one fold of nnU-Net", "checkpoint", "postprocessing")
        folds = [path]
    elif choices.folds:
        folds = [path / f"fold_{fold}" for fold in dict.fromkeys(map(str, choices.folds))]
    else:
        folds = sorted(filter(Path.is_dir, path.glob("fold_[0-9]*"))) or list(path.glob("fold_all"))
    if not folds:
        raise ValueError("it has no trained fold")
    name = choices.checkpoint or "final"
    files = [fold / (name if name.endswith(".pth") else f"checkpoint_{name}.pth") for fold in folds]
    for file in files:
        if not file.is_file():
            found = sorted(f"{other.parent.name}/{other.name}" for other in file.parents[1].glob("fold_*/*.pth"))
            raise ValueError(
                f"it has no {file.parent.name}/{file.name}; "
                f"choose with --folds and --checkpoint from what it has: {', '.join(found) or 'no checkpoint'}"
            )
    return files


def _read(path: Path, choices: Choices) -> dict[str, Any]:
    content = read_checkpoint(path, choices)
    with blamed_on(path):
        if not isinstance(content, dict) or not content.keys() >= {"network_weights", "init_args", "trainer_name"}:
            raise ValueError("this is not a checkpoint of nnU-Net v2")
    return content


def _json(path: Path) -> dict[str, Any]:
    with blamed_on(path):
        return json.loads(path.read_bytes())
