"""The options of a stream of scans, which `edcp segment` and `edcp compare` share."""

from typing import Annotated, Literal

from typer import Option

from edcp.cli.segment import _method_options as method_options  # noqa

Framing = Annotated[
    Literal["auto", "whole", "cropped"], Option(help="For a model trained on crops: what the inputs are.")
]
Seed = Annotated[int, Option(help="Seeds a fresh adaptation.")]
Device = Annotated[str | None, Option(help="cpu, cuda or cuda:N. By default a GPU if there is one.")]
Precision = Annotated[str, Option(help="auto, float32 or bfloat16.")]
