"""Telling which tool made a model, and finding its importer."""

from importlib import import_module
from pathlib import Path
from types import ModuleType

from torch import nn

from edcp.networks.importers import program
from edcp.networks.importers.origin import Choices, Origin
from edcp.networks.recognise import is_nnunet, results_folder
from edcp.process import no_collection

# By name: nnU-Net and MONAI take seconds to import, and nnU-Net is an extra.
HOMES = {
    "nnunet": "nnunet",
    "bundle": "bundle",
    "checkpoint": "checkpoint",
    "torchscript": "program",
    "exported": "program",
}
MARKS = {"plans.json": "nnunet", "configs/metadata.json": "bundle", "configs/inference.*": "bundle"}


def import_model(path: Path, choices: Choices) -> nn.Module:
    return importer(_kind(path, choices)).read(path, choices)


def rebuild(origin: Origin, choices: Choices) -> nn.Module:
    """The network, before its weights are filled in."""
    return importer(origin.kind).build(origin, choices)


def importer(kind: str) -> ModuleType:
    try:
        with no_collection():
            return import_module(f"edcp.networks.importers.{HOMES[kind]}")
    except ModuleNotFoundError as error:
        if kind != "nnunet":
            raise
        raise ValueError(f"an nnU-Net model needs nnU-Net itself: pip install 'edcp[nnunet]' ({error})") from error


def _kind(path: Path, choices: Choices) -> str:
    if is_nnunet(path) and not choices.constructor:
        return "nnunet"
    if (results_folder(path) / "plans.pkl").is_file() or any(path.glob("*/plans.pkl")):
        raise ValueError("this is a model of nnU-Net v1; only v2's results folders are supported")
    if path.is_file():
        return program.kind_of(path) or "checkpoint"
    for mark, kind in MARKS.items():
        if any(path.glob(mark)):
            return kind
    below = sorted(str(file.parent) for depth in ("*", "*/*") for file in path.glob(f"{depth}/plans.json"))
    advice = f"name one of its models: {', '.join(below[:8])}" if below else "it has no plans.json and no configs/"
    raise ValueError(f"this is neither an nnU-Net results folder nor a MONAI bundle; {advice}")
