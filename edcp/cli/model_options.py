"""The options that open a model, which `edcp segment` and `edcp import` share."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

KINDS = "A model file, an nnU-Net results folder, a MONAI bundle, or with --task a checkpoint or a program's file."

Model = Annotated[Path, Argument(metavar="MODEL", help=KINDS)]
Constructor = Annotated[str | None, Option(metavar="MODULE:FUNCTION", help="Builds an architecture of your own.")]
TaskName = Annotated[
    str | None, Option("--task", metavar="TASK", help="For a model that has none: a built-in task, or a YAML file.")
]
Trust = Annotated[bool, Option("--trust", help="Let the model run its own code on this computer.")]
Folds = Annotated[str | None, Option(metavar="0,1", help="nnU-Net's folds, or all. By default every numbered one.")]
Checkpoint = Annotated[
    str | None, Option(metavar="NAME", help="Which weights: nnU-Net's final or best, a bundle's file, or a key.")
]
NoMirroring = Annotated[bool, Option("--no-mirroring", help="Do not average mirror images: up to 8 times quicker.")]
NoPostprocessing = Annotated[bool, Option("--no-postprocessing", help="Leave out nnU-Net's postprocessing.pkl.")]


def loading_options(
    constructor: str | None,
    task: str | None,
    trust: bool,
    folds: str | None,
    checkpoint: str | None,
    no_mirroring: bool,
    no_postprocessing: bool,
) -> dict[str, Any]:
    """The keywords of `load_model`. This also lets a constructor come from the current folder."""
    if constructor or trust:
        sys.path.append(str(Path.cwd()))
    return {
        "task": task,
        "trust": trust,
        "folds": folds.replace(",", " ").split() if folds else None,
        "checkpoint": checkpoint,
        "mirroring": not no_mirroring,
        "postprocessing": not no_postprocessing,
    }
