"""The one schema of the pipeline's configuration. config/README.md explains every key."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, NonNegativeInt, ValidationInfo, field_validator, model_validator

from edcp.datasets.manifests.splits import Split
from edcp.datasets.sources.source import Source
from edcp.evaluation.experiments import Experiment, Several
from edcp.evaluation.settings import Name, Row
from edcp.pipeline.own_networks import Constructor, OwnNetwork
from edcp.settings import Settings
from edcp.tasks import WrittenTask
from edcp.training.settings import Training, require_trainable

LISTS_OF_ROWS = ("rows", "once")


class GroupedRow(Row):
    """An experiment can name a whole `group` of rows. `label` is the name that the report prints."""

    group: Name = "methods"
    label: str = ""

    def ungrouped(self) -> Row:
        return Row(**self.model_dump(exclude={"group", "label"}))


class TaskConfig(Settings):
    task: WrittenTask
    data: Several[Name]
    split: Split = Split()
    training: Training = Training()
    rows: dict[Name, GroupedRow]
    experiments: dict[Name, Experiment] = Field(min_length=1)
    constructor: Constructor | None = None
    networks: dict[str, OwnNetwork] = Field(default_factory=dict)
    released_networks: bool | Path = False
    as_published: bool = False

    @field_validator("experiments", mode="before")
    @classmethod
    def expand_groups(cls, experiments: object, fields: ValidationInfo) -> object:
        if not isinstance(experiments, dict):
            return experiments
        return {name: _expanded(experiment, fields.data.get("rows", {})) for name, experiment in experiments.items()}

    @model_validator(mode="after")
    def check(self) -> Self:
        if "recipe" in self.training.model_fields_set:
            raise ValueError("training.recipe is chosen by each experiment, with its `recipes`")
        if clash := {row.group for row in self.rows.values()} & set(self.rows):
            raise ValueError(f"{min(clash)!r} is the name of both a row and a group")
        return self

    @model_validator(mode="after")
    def check_sources(self) -> Self:
        ways = [key for key in ("networks", "released_networks", "constructor") if getattr(self, key)]
        if len(ways) > 1:
            raise ValueError(f"{' and '.join(ways)} exclude each other; a network takes a constructor beside its path")
        if not self.networks:
            require_trainable(self.task)
        recipes = {recipe for each in self.experiments.values() for recipe in each.recipes}
        if (self.networks or self.released_networks) and recipes != {"plain"}:
            raise ValueError(f"{ways[0]} stand in for the plain recipe only")
        if self.released_networks and not self.split.published:
            raise ValueError("released_networks were trained on every image of their site: set split.published")
        return self

    @model_validator(mode="after")
    def check_split(self) -> Self:
        for name, experiment in self.experiments.items():
            swept = any(self.rows[row].sweep for row in experiment.rows if row in self.rows)
            if (swept or experiment.split == "tune") and (self.split.published or not self.split.tune):
                raise ValueError(f"the experiment {name!r} needs tuning cases, and the split has none")
            if "own" in experiment.orders and self.split.published and not self.networks:
                raise ValueError(f"the experiment {name!r} has the order `own`, but the split trains on every case")
        return self


class Config(Settings):
    preset: Name
    data: dict[Name, Source] = Field(default_factory=dict)
    tasks: dict[Name, TaskConfig] = Field(default_factory=dict)
    labels: dict[str, str] = Field(default_factory=dict)
    skip_absent: bool = False
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    one_job_per: Literal["stream", "model", "row"] = "model"
    training_seeds: Several[NonNegativeInt] | None = None
    tuning: bool = False

    @model_validator(mode="after")
    def check(self) -> Self:
        if not self.tasks:
            raise ValueError("there is no task; add one under `tasks`")
        for name, task in self.tasks.items():
            if unknown := [data for data in task.data if data not in self.data]:
                raise ValueError(f"the task {name!r} reads the data {unknown[0]!r}, which is not under `data`")
        return self


def _expanded(experiment: object, rows: dict[str, GroupedRow]) -> object:
    """Groups become their rows. `once` may name rows that the experiment no longer has."""
    if not isinstance(experiment, dict) or not all(isinstance(experiment.get(key, []), list) for key in LISTS_OF_ROWS):
        return experiment
    chosen, once = (_members(experiment.get(key, []), rows) for key in LISTS_OF_ROWS)
    return experiment | {"rows": chosen, "once": [row for row in once if row in chosen or (rows and row not in rows)]}


def _members(names: list[object], rows: dict[str, GroupedRow]) -> list[str]:
    groups = ([row for row in rows if rows[row].group == name] or [str(name)] for name in names)
    return list(dict.fromkeys(row for group in groups for row in group))
