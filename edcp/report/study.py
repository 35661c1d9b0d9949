"""One experiment's cases, as its tables and figures need them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from edcp.evaluation.experiments import Benchmark, Experiment
from edcp.report.statistics import ALPHA, Difference, difference, holm

PLACE = ["stream", "position"]


@dataclass
class Study:
    """`cases` has the records' columns, and each run's number (`run`), `training_seed`, `order` label and whether it
    is `own`. No two training seeds share a `stream`, so two rows' cases pair by that and their `position`.
    """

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

    @property
    def reference(self) -> str | None:
        return self.benchmark.reference(self.experiment)

    @cached_property
    def training_seeds(self) -> list[int]:
        return list(self.runs["training_seed"].unique())

    @cached_property
    def sources(self) -> list[str]:
        return list(self.runs["source"].unique())

    @cached_property
    def runs(self) -> pd.DataFrame:
        """The mean of every number over each run."""
        by_run = self.cases.groupby("run")
        labels = by_run[["row", "stream", "recipe", "source", "order", "options"]].first().astype(object)
        return labels.join(by_run.mean(numeric_only=True)).astype({"own": bool, "seed": int, "training_seed": int})

    @cached_property
    def dropped_steps(self) -> pd.DataFrame:
        """For each row that had any: on how many cases, and of how many."""
        counts = self.cases.groupby("row", observed=True)["step_dropped"].agg(["sum", "size"])
        return counts[counts["sum"] > 0]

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

    def paired(self, against: str | None) -> pd.DataFrame:
        """The first recipe's cases that the row `against` ran too, each with its `gain` over that row."""
        kept = ["row", "run", "own", "recipe", "training_seed", "source", "domain", "patient", "dice", *PLACE]
        cases = self.cases.loc[self.cases["recipe"] == self.experiment.recipes[0], kept]
        theirs = cases.loc[cases["row"] == against, [*PLACE, "dice"]].drop_duplicates(PLACE)
        pairs = cases.merge(theirs.rename(columns={"dice": "theirs"}), on=PLACE)
        return pairs.assign(gain=pairs["dice"] - pairs.pop("theirs"))

    @cached_property
    def differences(self) -> pd.DataFrame:
        """By row, the `Difference` from the reference, whether it is `significant`, and `p` corrected for the rows."""
        by_row = self.headline(self.paired(self.reference)).groupby("row", observed=True)
        found = {row: Difference(0) if row == self.reference else difference(pairs) for row, pairs in by_row}
        frame = pd.DataFrame([found.get(row, Difference(np.nan)) for row in self.rows], self.rows)
        return frame.assign(p=(p := holm(frame["p"])), significant=p < ALPHA)

    @cached_property
    def rounds(self) -> pd.DataFrame:
        """The headline `runs`, with a line and a `dice` for each `round`."""
        dice = self.headline(self.cases).groupby(["run", "round"])["dice"].mean().reset_index("round")
        return dice.join(self.runs.drop(columns=["round", "dice"]))

    def dice_by_round(self) -> pd.DataFrame:
        """A line for each row, and a column for each round."""
        return self.rounds.groupby(["row", "round"])["dice"].mean().unstack().loc[self.rows]

    def first_stream(self) -> dict[str, pd.DataFrame]:
        """Each row's cases on the experiment's first stream, which they all run."""
        first = self.runs[self.runs["stream"] == self.runs["stream"].iloc[0]].drop_duplicates("row")
        return {row: self.cases[self.cases["run"] == run] for run, row in first["row"].items()}
