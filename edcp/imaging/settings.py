"""How a scan becomes a network's input."""

from typing import Literal

from pydantic import PositiveInt

from edcp.settings import Settings


class Preprocessing(Settings):
    layout: Literal["picture", "slices", "volume"] = "picture"
    channels: Literal[1, 3] = 3
    size: tuple[PositiveInt, ...]
    intensity: Literal["min-max", "percentile", "z-score"] = "min-max"
    slice_step: PositiveInt = 1
