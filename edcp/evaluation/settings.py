"""What one job streams: a method with its options, the streams, and the files that they read."""

import hashlib
import itertools
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, PositiveInt, model_validator

from edcp.adaptation.catalogue import require_options
from edcp.settings import Settings
from edcp.tasks import Task

Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.+-]*$")]


class Row(Settings):
    """A row of the tables. `sweep` maps options to the values to try, in every combination, on the tuning split."""

    method: str
    options: dict[str, JsonValue] = Field(default_factory=dict)
    sweep: dict[str, Annotated[tuple[JsonValue, ...], Field(min_length=1)]] = Field(default_factory=dict)

    @model_validator(mode="after")
    def check_names(self) -> Self:
        require_options(self.method, [*self.options, *self.sweep])
        if both := [name for name in self.sweep if name in self.options]:
            raise ValueError(f"option {both[0]!r} is both fixed and swept")
        return self

    def candidates(self) -> list[dict[str, Any]]:
        """The options at each point of the grid; without a sweep, just the row's own."""
        points = itertools.product(*self.sweep.values())
        return [self.options | dict(zip(self.sweep, point, strict=True)) for point in points]


class Stream(Settings):
    """The cases of `domains` in one split, fed `rounds` times to one adapter of the network trained on `source`.

    The domains follow one another, each in its manifest's order, unless they are `mixed` case by case.
    """

    recipe: str = "plain"
    source: str
    domains: Annotated[tuple[str, ...], Field(min_length=1)]
    mixed: bool = False
    seed: int = 0
    rounds: PositiveInt = 1
    split: Literal["report", "tune"] = "report"

    @property
    def own(self) -> bool:
        return self.domains == (self.source,)

    @property
    def name(self) -> str:
        """Unique to these settings, and safe as a file name whatever the domains are called."""
        readable = re.sub(r"[^A-Za-z0-9_]+", "-", f"{self.recipe}-{self.source}")[:40].strip("-")
        return f"{readable}-{hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:10]}"


class Inputs(Settings):
    """`stores` and `splits` are by domain, and `models` by recipe and then source. Only those streamed are opened.

    `scans`, a manifest and the task of its masks, stand in for the stores where models prepare their own input.
    `loading` has a source's options for `load_model`.
    """

    stores: dict[str, Path]
    splits: dict[str, Path]
    models: dict[str, dict[str, Path]]
    scans: tuple[Path, Task] | None = None
    loading: dict[str, dict[str, Any]] = Field(default_factory=dict)
    device: str | None = None
    precision: str = "auto"
