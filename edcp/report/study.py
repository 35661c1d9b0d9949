"""One experiment's cases, as its tables and figures need them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from edcp.errors import InputError
from edcp.evaluation.experiments import Benchmark, Experiment
from edcp.report.files import Results
from edcp.report.reading import read_measurement, read_records


@dataclass
class Study:
    """`cases` has the records' columns, and each run's number (`run`), `order` label and whether it is `own`."""

    benchmark: Benchmark
    experiment: Experiment
    cases: pd.DataFrame
    measurements: dict[str, dict[str, Any]]

    @property
    def rows(self) -> list[str]:
        return list(self.experiment.rows)

    @property
    def regions(self) -> list[str]:
        return list(self.benchmark.task.regions)

    @property
    def baseline(self) -> str | None:
        return self.benchmark.baseline(self.experiment)

    @cached_property
    def sources(self) -> list[str]:
        return list(self.runs["source"].unique())

    @cached_property
    def runs(self) -> pd.DataFrame:
        """The mean of every number over each run."""
        by_run = self.cases.groupby("run")
        labels = by_run[["row", "stream", "recipe", "source", "order", "options"]].first().astype(object)
        return labels.join(by_run.mean(numeric_only=True)).astype({"own": bool, "seed": int})

    def headline(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The part of `cases` or `runs` that most tables show: other domains' streams, on the first recipe."""
        return frame[~frame["own"] & (frame["recipe"] == self.experiment.recipes[0])]

    def means(self, *columns: str) -> pd.DataFrame:
        """By row. Every source has as many runs as any other, so each source weighs the same."""
        return self.headline(self.runs).groupby("row")[list(columns)].mean().loc[self.rows]

    @cached_property
    def gains(self) -> pd.DataFrame:
        """`runs`, with the `gain` of each over no adaptation on the same stream."""
        unadapted = self.runs[self.runs["row"] == self.baseline].groupby("stream")["dice"].first()
        return self.runs.assign(gain=self.runs["dice"] - self.runs["stream"].map(unadapted))

    def dice_by_round(self) -> pd.DataFrame:
        """A line for each row, and a column for each round."""
        by_run = self.headline(self.cases).groupby(["row", "round", "run"], observed=True)["dice"].mean()
        return by_run.groupby(["row", "round"], observed=True).mean().unstack().loc[self.rows]

    def first_stream(self) -> dict[str, pd.DataFrame]:
        """Each row's cases on the experiment's first stream, which they all run."""
        first = self.runs[self.runs["stream"] == self.runs["stream"].iloc[0]].drop_duplicates("row")
        return {row: self.cases[self.cases["run"] == run] for run, row in first["row"].items()}


def studies(benchmark: Benchmark, results: Results) -> dict[str, Study]:
    cases = read_records(results.runs, list(benchmark.task.regions))
    places = cases.groupby(["row", "stream"], observed=True).indices
    measurements = {row: read_measurement(path) for row, path in results.measurements.items()}
    return {
        name: Study(benchmark, experiment, select(cases, places, benchmark, experiment), measurements)
        for name, experiment in benchmark.experiments.items()
    }


def select(cases: pd.DataFrame, places: dict, benchmark: Benchmark, experiment: Experiment) -> pd.DataFrame:
    runs = list(experiment.runs(benchmark.domains))
    positions = cases["position"].to_numpy()
    picked = []
    lengths: dict[str, int] = {}
    for run in runs:
        stream = run.stream.name
        place = places.get((run.row, stream), [])
        lengths.setdefault(stream, len(place))
        if not len(place) or not np.array_equal(positions[place], np.arange(lengths[stream])):
            raise InputError(f"the {benchmark.name} records of {run.row} on {stream} are missing, cut or repeated")
        picked.append(place)
    number = np.repeat(np.arange(len(runs)), [len(place) for place in picked])
    selected = cases.take(np.concatenate(picked)).reset_index(drop=True)
    return selected.assign(
        run=number,
        order=pd.Categorical([run.order for run in runs])[number],
        own=np.array([run.stream.own for run in runs])[number],
    )
