"""The options of a stream of scans, which `edcp segment` and `edcp compare` share."""

import json
from typing import Annotated, Any, Literal

from typer import Option

from edcp.adaptation.catalogue import require_options
from edcp.errors import InputError

Framing = Annotated[
    Literal["auto", "whole", "cropped"], Option(help="For a model trained on crops: what the inputs are.")
]
Seed = Annotated[int, Option(help="Seeds a fresh adaptation.")]
Device = Annotated[str | None, Option(help="cpu, cuda or cuda:N. By default a GPU if there is one.")]
Precision = Annotated[str, Option(help="auto, float32 or bfloat16.")]


def method_options(method: str, assignments: list[str]) -> dict[str, Any]:
    """Refuses a mistyped method or option before the slow imports. The method checks the values."""
    options: dict[str, Any] = {}
    for assignment in assignments:
        name, equals, value = map(str.strip, assignment.partition("="))
        if not equals:
            raise InputError(f"--option {assignment}: write NAME=VALUE")
        if (name := name.replace("-", "_")) in options:
            raise InputError(f"--option {name} is given twice")
        try:
            options[name] = json.loads(value)
        except ValueError:
            options[name] = value
    require_options(method, options)
    return options
