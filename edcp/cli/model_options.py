"""The options that open a model, which `edcp segment`, `edcp compare` and `edcp import` share."""

import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

KINDS = "A model file, an nnU-Net results folder, a MONAI bundle, or with --task a checkpoint or a program's file."

Model = Annotated[Path, Argument(metavar="MODEL", help=KINDS)]


@dataclass(frozen=True)
class Opening:
    constructor: Annotated[
        str | None, Option(metavar="MODULE:FUNCTION", help="Builds an architecture of your own.")
    ] = None
    task: Annotated[
        str | None, Option("--task", metavar="TASK", help="For a model that has none: a built-in task, or a YAML file.")
    ] = None
    trust: Annotated[bool, Option("--trust", help="Let the model run its own code on this computer.")] = False
    folds: Annotated[
        str | None, Option(metavar="0,1", help="nnU-Net's folds, or all. By default every numbered one.")
    ] = None
    checkpoint: Annotated[
        str | None, Option(metavar="NAME", help="Which weights: nnU-Net's final or best, a bundle's file, or a key.")
    ] = None
    no_mirroring: Annotated[
        bool, Option("--no-mirroring", help="Do not average mirror images: up to 8 times quicker.")
    ] = False
    no_postprocessing: Annotated[
        bool, Option("--no-postprocessing", help="Leave out nnU-Net's postprocessing.pkl.")
    ] = False

    def keywords(self) -> dict[str, Any]:
        """Those of `load_model`. This also lets a constructor come from the current folder."""
        if self.constructor or self.trust:
            sys.path.append(str(Path.cwd()))
        return {
            "task": self.task,
            "trust": self.trust,
            "folds": self.folds.replace(",", " ").split() if self.folds else None,
            "checkpoint": self.checkpoint,
            "mirroring": not self.no_mirroring,
            "postprocessing": not self.no_postprocessing,
        }


AS_SAVED = Opening()


def opens_a_model(command: Callable[..., None]) -> Callable[..., None]:
    """Show the fields of the command's parameter `opening` as options, in its place."""
    fields, own = inspect.signature(Opening).parameters, inspect.signature(command).parameters
    parameters = [each for name in own for each in (fields.values() if name == "opening" else [own[name]])]

    @wraps(command)
    def with_fields(*arguments: Any, **options: Any) -> None:
        opening = Opening(**{name: options.pop(name) for name in fields if name in options})
        command(*arguments, opening=opening, **options)

    vars(with_fields)["__signature__"] = inspect.Signature(parameters)
    with_fields.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_fields
