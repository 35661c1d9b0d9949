"""The files that the report reads and writes. The pipeline plans with this module, so it imports nothing heavy."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pydantic import Field

from edcp.evaluation.experiments import PAPER_VIEWS, Benchmark
from edcp.settings import Settings

PAGE, METRICS, COURSE = "report.html", "metrics.json", "stream.csv"
FIGURE_VIEWS = ("rounds", "figure3", "timeline")
TABLE_FORMATS = ("csv", "md", "tex")


class Results(Settings):
    """One task's records. `sweeps` and `measurements` are by row."""

    runs: tuple[Path, ...]
    sweeps: dict[str, Path] = Field(default_factory=dict)
    measurements: dict[str, Path] = Field(default_factory=dict)


class Exhibit(NamedTuple):
    """One table or figure. The sweep's table belongs to no experiment."""

    task: str
    experiment: str
    view: str

    @property
    def files(self) -> list[str]:
        stem = self.view if self.view in PAPER_VIEWS or not self.experiment else f"{self.experiment}-{self.view}"
        if self.view in FIGURE_VIEWS:
            return [f"figures/{self.task}/{stem}.png"]
        return [f"tables/{self.task}/{stem}.{suffix}" for suffix in TABLE_FORMATS]


def exhibits(benchmark: Benchmark) -> Iterator[Exhibit]:
    for name, experiment in benchmark.experiments.items():
        yield from (Exhibit(benchmark.name, name, view) for view in experiment.show if view != "figure4")
    if benchmark.sweeps():
        yield Exhibit(benchmark.name, "", "sweep")


def report_files(benchmarks: list[Benchmark]) -> list[str]:
    """All that `write_report` writes, relative to its folder."""
    shown = [file for benchmark in benchmarks for exhibit in exhibits(benchmark) for file in exhibit.files]
    return [PAGE, METRICS, COURSE, *shown]
