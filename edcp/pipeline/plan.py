"""From the configuration to every job of the pipeline."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError

from edcp.errors import InputError
from edcp.pipeline.config import explained
from edcp.pipeline.graph import Graph
from edcp.pipeline.schema import Config
from edcp.pipeline.survey import notice, survey
from edcp.pipeline.task_plan import TaskPlan, constructors_of, files_of
from edcp.report.files import EXAMPLE_FILES, pools, report_files


class Plan(Graph):
    def __init__(self, config: Config) -> None:
        super().__init__(config.preset)
        self._keep_originals_apart(config)
        planned = {name: self._task(name, config) for name in config.tasks}
        self.tasks = {task.runs_name: task for seeds in planned.values() for task in seeds}
        if not self.tasks:
            raise InputError(f"none of the data of the preset {config.preset!r} is here; give each set's `path`")
        self.benchmarks = [task.benchmark for task in self.tasks.values()]
        self.report = self._report(left_out=[name for name in planned if not planned[name]])
        self._scans()
        self.obstacles = {
            str(self.path("gather", data=name)): f"data.{name}: {obstacle}"
            for task in self.tasks.values()
            for name, obstacle in task.survey.obstacles.items()
        }

    def _keep_originals_apart(self, config: Config) -> None:
        paths = {f"data.{name}.path": source.path for name, source in config.data.items()}
        for name, task in config.tasks.items():
            paths |= {f"tasks.{name}.networks.{source}": each.path for source, each in task.networks.items()}
        for key, path in paths.items():
            for folder in (Path("data", self.preset), Path("results", self.preset)):
                if path and path.expanduser().resolve().is_relative_to(folder.resolve()):
                    raise InputError(f"{key}: keep your files out of {folder}, which the pipeline rewrites")

    def _task(self, name: str, config: Config) -> list[TaskPlan]:
        """A plan for each training seed, or none if the data is absent."""
        sources = {data: config.data[data] for data in config.tasks[name].data}
        earlier = self.path("manifest", task=name).with_name("survey.json")
        found = survey(sources, earlier, config.skip_absent, config.tasks[name].task.preprocessing.channel_names)
        if not found.used:
            notice(f"the task {name} is left out, since its data is absent")
            return []
        seeds = None if config.tasks[name].networks else config.training_seeds
        try:
            return [TaskPlan(name, seed, config, found, self) for seed in seeds or [None]]
        except ValidationError as error:
            raise InputError(f"task {name}: {explained(error)}") from None
        except InputError as error:
            raise InputError(f"task {name}: {error}") from None

    def _report(self, left_out: list[str]) -> Path:
        results = {name: task.results for name, task in self.tasks.items()}
        needs = [file for of in results.values() for file in (*of.runs, *of.sweeps.values(), *of.measurements.values())]
        arguments = {
            "benchmarks": self.benchmarks,
            "results": results,
            "left_out": left_out,
            "scans": self.path("scans"),
        }
        return self.add("report", self.path("report"), needs, arguments, beside=report_files(self.benchmarks))

    def _scans(self) -> None:
        inputs, sweeps, methods, needs = {}, {}, [], [self.report]
        for first, *_ in pools(self.benchmarks).values():
            if example := first.example():
                name, task, (rows, stream) = first.name, self.tasks[first.name], example
                inputs[name] = task.inputs([stream])
                sweeps[name] = {row: task.sweeps[row] for row in rows if row in task.sweeps}
                methods += [first.rows[row].method for row in rows]
                needs += [*files_of(inputs[name]), *sweeps[name].values()]
        if inputs:
            arguments = {"benchmarks": self.benchmarks, "inputs": inputs, "sweeps": sweeps, "report": self.report}
            network, *others = {self.tasks[name].sources.network for name in inputs}
            code: dict[str, Any] = {"methods": methods, "network": None if others else network}
            code["constructors"] = [name for each in inputs.values() for name in constructors_of(each)]
            self.add("scans", self.path("scans"), needs, arguments, beside=EXAMPLE_FILES, **code)
