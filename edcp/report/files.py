"""The files that the report reads and writes. The pipeline plans with this module, so it imports nothing heavy."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pydantic import Field

from edcp.errors import InputError
from edcp.evaluation.experiments import PAPER_VIEWS, Benchmark
from edcp.settings import Settings

PAGE, DOCUMENT, METRICS, COURSE = "report.html", "report.tex", "metrics.json", "stream.csv"
FIGURE_VIEWS = ("rounds", "figure3", "timeline", "quality-plot")
SUMMARY, QUALITY = "summary", "quality"
TABLE_FORMATS = ("csv", "md", "tex")
FIGURE_FORMATS = ("png", "pdf", "svg", "tex")
EXAMPLE_FILES = tuple(f"figure4.{suffix}" for suffix in FIGURE_FORMATS)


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
    def name(self) -> str:
        return self.view if self.view in PAPER_VIEWS or not self.experiment else f"{self.experiment}-{self.view}"

    @property
    def stem(self) -> str:
        return f"{'figures' if self.view in FIGURE_VIEWS else 'tables'}/{self.task}/{self.name}"

    @property
    def files(self) -> list[str]:
        return [f"{self.stem}.{suffix}" for suffix in (FIGURE_FORMATS if self.view in FIGURE_VIEWS else TABLE_FORMATS)]


OVERVIEW = Exhibit(SUMMARY, "", "overview")
QUALITY_TABLE, QUALITY_PLOT = Exhibit(SUMMARY, "", QUALITY), Exhibit(SUMMARY, "", "quality-plot")


def pools(benchmarks: list[Benchmark]) -> dict[str, list[Benchmark]]:
    """Each task's benchmarks, one for each training seed."""
    found: dict[str, list[Benchmark]] = {}
    for benchmark in benchmarks:
        found.setdefault(benchmark.task_name, []).append(benchmark)
    return found


def exhibits(benchmark: Benchmark) -> Iterator[Exhibit]:
    for name, experiment in benchmark.experiments.items():
        yield from (
            Exhibit(benchmark.task_name, name, view)
            for view in experiment.show
            if view not in ("figure4", SUMMARY, QUALITY)
        )
    if benchmark.sweeps():
        yield Exhibit(benchmark.task_name, "", "sweep")


def summaries(benchmarks: list[Benchmark]) -> dict[Exhibit, list[tuple[str, str]]]:
    """A table for each kind of network, with the tasks and experiments that go into it."""
    found: dict[Exhibit, list[tuple[str, str]]] = {}
    places: dict[tuple[Exhibit, str], str] = {}
    for task, (benchmark, *_) in pools(benchmarks).items():
        exhibit = Exhibit(SUMMARY, "", benchmark.network_kind)
        for name in (name for name, experiment in benchmark.experiments.items() if SUMMARY in experiment.show):
            place, member = (exhibit, benchmark.data), f"{name} of {task}"
            if (first := places.setdefault(place, member)) != member:
                raise InputError(
                    f"the experiments {first} and {member} have the same data and kind of network, "
                    "so only one of them can show the summary"
                )
            found.setdefault(exhibit, []).append((task, name))
    return found


def judged(benchmarks: list[Benchmark]) -> list[tuple[str, str]]:
    """The tasks that go into the table and the plot of quality, each with its first experiment that shows them."""
    asking = {
        task: [name for name, experiment in first.experiments.items() if QUALITY in experiment.show]
        for task, (first, *_) in pools(benchmarks).items()
    }
    return [(task, names[0]) for task, names in asking.items() if names]


def report_files(benchmarks: list[Benchmark]) -> list[str]:
    """All that `write_report` writes, relative to its folder."""
    of_tasks = (exhibit for benchmark, *_ in pools(benchmarks).values() for exhibit in exhibits(benchmark))
    of_quality = [QUALITY_TABLE, QUALITY_PLOT] if judged(benchmarks) else []
    shown = [OVERVIEW, *summaries(benchmarks), *of_quality, *of_tasks]
    return [PAGE, DOCUMENT, METRICS, COURSE, *(file for exhibit in shown for file in exhibit.files)]
