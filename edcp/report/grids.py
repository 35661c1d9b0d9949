"""Lines of a table from data frames."""

from collections.abc import Sequence

import pandas as pd

from edcp.report.study import Study
from edcp.report.table import Line, Mean


def lines(*frames: pd.DataFrame | pd.Series) -> list[Line]:
    """The frames side by side, after their shared index."""
    return [Line(values) for values in pd.concat(frames, axis=1).itertuples(name=None)]


def means(study: Study, runs: pd.DataFrame, value: str) -> pd.Series:
    """Each row's `Mean`, with its spread over the training seeds or, if there is only one, over the runs."""
    repeats = ["training_seed"] if len(study.training_seeds) > 1 else ["order", "seed"]
    found = runs.groupby(["row", *repeats])[value].mean().groupby("row").agg(["mean", "std"]).reindex(study.rows)
    return pd.Series([Mean(*each) for each in found.to_numpy()], study.rows)


def means_by(study: Study, runs: pd.DataFrame, value: str, by: str, keys: Sequence[object]) -> list[pd.Series]:
    return [means(study, runs[runs[by] == key], value) for key in keys]


def tested(study: Study, column: pd.Series) -> pd.Series:
    """The means, marked where the row differs from the reference."""
    marks = study.differences["significant"]
    return pd.Series([mean._replace(significant=bool(marks[row])) for row, mean in column.items()], column.index)
