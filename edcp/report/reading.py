"""Records as one data frame, with text held as categories so that a million rows stay small."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from edcp.cells import from_cell
from edcp.errors import InputError
from edcp.evaluation.records import COST_VERSION, METRICS, QUALITY_COLUMNS, TEXT_COLUMNS, columns, require_version

UNUSED = {"method", "order", "split", "case", "forward_passes", "backward_passes"}
ADDED_LATER = (*QUALITY_COLUMNS, "step_dropped")


def read_records(paths: Iterable[Path], regions: list[str]) -> pd.DataFrame:
    """Dice becomes a percentage, and the column `dice` is its mean over the regions."""
    cases = joined([read_record(path, regions) for path in paths])
    for column in cases.select_dtypes("category"):
        cases[column] = cases[column].cat.rename_categories(from_cell)
    dice = [f"dice_{region}" for region in regions]
    cases[dice] *= 100
    return cases.assign(dice=cases[dice].mean(axis=1))


def joined(frames: list[pd.DataFrame]) -> pd.DataFrame:
    def column(parts: list[pd.Series]) -> Any:
        text = parts[0].name in TEXT_COLUMNS
        return union_categoricals(parts, sort_categories=True) if text else np.concatenate(parts)

    return pd.DataFrame({name: column([frame[name] for frame in frames]) for name in frames[0]})


def read_record(path: Path, regions: list[str]) -> pd.DataFrame:
    wanted = [column for column in columns(regions, QUALITY_COLUMNS) if column not in UNUSED]
    try:
        cases = pd.read_csv(
            path,
            usecols=lambda column: column in wanted,
            # Read as a category, patient 007 would become the number 7.
            dtype={column: str if column in TEXT_COLUMNS else float for column in wanted[1:]},
            keep_default_na=False,
            na_values={column: ["nan"] for column in ("shift", *QUALITY_COLUMNS)},
        )
    except ValueError as error:
        raise InputError(f"{path} is not a whole record of a run: {error}") from error
    for version in cases["version"].unique() if "version" in cases else ():
        require_version(version, path)
    cases = cases.assign(**{column: np.nan for column in ADDED_LATER if column not in cases})
    if missing := [column for column in wanted if column not in cases]:
        raise InputError(f"{path} has no column {missing[0]!r}")
    scores = cases[[f"{metric}_{region}" for region in regions for metric in METRICS]]
    if cases.empty or not np.isfinite(scores.to_numpy()).all():
        raise InputError(f"{path} has no cases, or a score that is not a number")
    return cases.astype({column: "category" for column in wanted if column in TEXT_COLUMNS})


def read_measurement(path: Path) -> dict[str, Any]:
    measurement = json.loads(path.read_text(encoding="utf-8"))
    if (version := measurement.get("version")) not in range(1, COST_VERSION + 1):
        raise InputError(f"{path} has cost format {version}, and this edcp reads up to format {COST_VERSION}")
    return measurement
