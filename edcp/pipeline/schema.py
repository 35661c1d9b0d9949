"""The one schema of the pipeline's configuration. config/README.md explains every key."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from edcp.datasets.sources import Source
from edcp.datasets.splits import Split
from edcp.evaluation.experiments import Experiment, Several
from edcp.evaluation.settings import Name, Row
from edcp.settings import Settings
from edcp.tasks import Task
from edcp.training.settings import Training


class GroupedRow(Row):
    """An experiment can name a whole `group` of rows."""

    group: Name = "methods"


class Shared(Settings):
    """Keys that may stand at the top, for every task, or within one task."""

    split: Split = Split()
    training: Training = Training()
    rows: dict[Name, GroupedRow] = Field(default_factory=dict)
    experiments: dict[Name, Experiment] = Field(default_factory=dict)


class TaskConfig(Shared):
    task: Task
    data: Several[Name]
    released_networks: bool | Path = False
    as_published: bool = False

    @model_validator(mode="after")
    def check(self) -> Self:
        if not self.experiments:
            raise ValueError("a task needs an experiment")
        if "recipe" in self.training.model_fields_set:
            raise ValueError("training.recipe is chosen by each experiment, with its `recipes`")
        if clash := {row.group for row in self.rows.values()} & set(self.rows):
            raise ValueError(f"{min(clash)!r} is the name of both a row and a group")
        if self.released_networks and any(each.recipes != ("plain",) for each in self.experiments.values()):
            raise ValueError("released_networks stand in for the plain recipe only")
        if self.released_networks and not self.split.published:
            raise ValueError("released_networks were trained on every image of their site: set split.published")
        return self

    def members(self, names: tuple[str, ...]) -> tuple[str, ...]:
        """`names`, with each group replaced by its rows."""
        groups = ([row for row in self.rows if self.rows[row].group == name] or [name] for name in names)
        return tuple(dict.fromkeys(row for group in groups for row in group))


class Config(Shared):
    preset: Name
    data: dict[Name, Source] = Field(default_factory=dict)
    tasks: dict[Name, TaskConfig] = Field(default_factory=dict)
    skip_absent: bool = False
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    one_job_per: Literal["stream", "model", "row"] = "model"

    @model_validator(mode="after")
    def check(self) -> Self:
        if not self.tasks:
            raise ValueError("there is no task; add one under `tasks`")
        for name, task in self.tasks.items():
            if unknown := [data for data in task.data if data not in self.data]:
                raise ValueError(f"the task {name!r} reads the data {unknown[0]!r}, which is not under `data`")
        return self
