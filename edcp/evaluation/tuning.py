"""Choosing a swept row's setting from the record of its sweep."""

import csv
import json
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import Any

from edcp.errors import InputError
from edcp.evaluation.records import require_version
from edcp.evaluation.settings import Row


def sweep_scores(row: Row, sweep: Path, recipe: str) -> list[float]:
    """For each of the row's candidates, the mean over sources of the stream's mean Dice."""
    dice: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    with sweep.open(newline="", encoding="utf-8") as file:
        for record in csv.DictReader(file):
            require_version(record.get("version"), sweep)
            if record["recipe"] == recipe and record["split"] == "tune":
                regions = (float(value) for column, value in record.items() if column.startswith("dice_"))
                dice[record["options"]][record["stream"]].append(fmean(regions))

    def mean_of(candidate: dict[str, Any]) -> float:
        for options, streams in dice.items():
            if candidate.items() <= json.loads(options).items():
                return fmean(map(fmean, streams.values()))
        raise InputError(f"{sweep} has no tuning run of {candidate} on the {recipe} recipe")

    return [mean_of(candidate) for candidate in row.candidates()]


def chosen_options(row: Row, sweep: Path | None, recipe: str) -> dict[str, Any]:
    """The row's options, with the best point of its sweep if it has one; the first of equals wins."""
    if not row.sweep:
        return row.options
    if sweep is None:
        raise InputError(f"this {row.method} row is swept, so it needs the record of its sweep")
    scores = sweep_scores(row, sweep, recipe)
    return row.candidates()[scores.index(max(scores))]
