"""The files that the report reads and writes. The pipeline plans with this module, so it imports nothing heavy."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pydantic import Field

from edcp.errors import InputError
from edcp.evaluation.experiments import PAPER_VIEWS, Benchmark
from edcp.settings import Settings

PAGE, METRICS, COURSE = "report.html", "metrics.json", "stream.csv"
FIGURE_VIEWS = ("rounds", "figure3", "timeline")
SUMMARY = "summary"
TABLE_FORMATS = ("csv", "md", "tex")
EXAMPLE_FILES = ("figure4.png",)


class Results(Settings):
    """One task's records. `sweeps` and `measurements` are by row."""

    runs: tuple[Path, ...]
    sweeps: dict[str, Path] = Field(default_factory=dict)
    measurements: dict[str, Path] = Field(default_factory=dict)


class Exhibit(NamedTuple):
    """One table or figure. The sweep's table belongs to no experiment, and the summary's to no task."""

    task: str
    experiment: str
    view: str

    @property
    def files(self) -> list[str]:
        stem = self.view if self.view in PAPER_VIEWS or not self.experiment else f"{self.experiment}-{self.view}"
        if self.view in FIGURE_VIEWS:
            return [f"figures/{self.task}/{stem}.png"]
        return [f"tables/{self.task}/{stem}.{suffix}" for suffix in TABLE_FORMATS]


def pools(benchmarks: list[Benchmark]) -> dict[str, list[Benchmark]]:
    """Each task's benchmarks, one for each training seed."""
    found: dict[str, list[Benchmark]] = {}
    for benchmark in benchmarks:
        found.setdefault(benchmark.pool or benchmark.name, []).append(benchmark)
    return found


def exhibits(benchmark: Benchmark) -> Iterator[Exhibit]:
    for name, experiment in benchmark.experiments.items():
        yield from (Exhibit(benchmark.name, name, view) for view in experiment.show if view not in ("figure4", SUMMARY))
    if benchmark.sweeps():
        yield Exhibit(benchmark.name, "", "sweep")


def summaries(benchmarks: list[Benchmark]) -> dict[Exhibit, list[tuple[str, str]]]:
    """A table for each kind of network, with the tasks and experiments that go into it."""
    found: dict[Exhibit, list[tuple[str, str]]] = {}
    places: dict[tuple[Exhibit, str, int], str] = {}
    for benchmark in benchmarks:
        exhibit = Exhibit(SUMMARY, "", f"{benchmark.task.norm.title()}Norm")
        for name in (name for name, experiment in benchmark.experiments.items() if SUMMARY in experiment.show):
            place, member = (exhibit, benchmark.data, benchmark.training_seed), f"{name} of {benchmark.name}"
            if (first := places.setdefault(place, member)) != member:
                raise InputError(
                    f"the experiments {first} and {member} have the same data and kind of network, "
                    "so only one of them can show the summary"
                )
            found.setdefault(exhibit, []).append((benchmark.name, name))
    return found


def report_files(benchmarks: list[Benchmark]) -> list[str]:
    """All that `write_report` writes, relative to its folder."""
    shown = [*summaries(benchmarks), *(exhibit for benchmark in benchmarks for exhibit in exhibits(benchmark))]
    return [PAGE, METRICS, COURSE, *(file for exhibit in shown for file in exhibit.files)]
