"""Tables of what each row's settings do, what it costs, and whether it notices a new domain."""

import json
import math

import pandas as pd

from edcp.errors import InputError
from edcp.evaluation.experiments import Benchmark
from edcp.evaluation.tuning import sweep_scores
from edcp.report import statistics
from edcp.report.accuracy import METHOD, lines
from edcp.report.files import Results
from edcp.report.study import Study
from edcp.report.table import Column, Line, Table

COSTS = {
    "parameters": Column("Parameters", "low", digits=0),
    "forward_passes": Column("Forward passes", "low"),
    "backward_passes": Column("Backward passes", "low"),
    "peak_mb": Column("Peak memory (MB)", "low", digits=0),
}


def option_text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "none" if value is None else str(value)


def differing_options(study: Study) -> pd.DataFrame:
    """By row, the options that take more than one value among the rows that have them."""
    recorded = study.headline(study.runs).groupby("row")["options"].first()
    texts = [{name: option_text(value) for name, value in json.loads(recorded[row]).items()} for row in study.rows]
    options = pd.DataFrame(texts, index=study.rows)
    return options.loc[:, options.nunique() > 1].fillna("")


def settings(study: Study) -> Table:
    """An ablation or a sensitivity study."""
    options, unit = differing_options(study), study.baseline or study.rows[0]
    means = study.headline(study.gains).groupby("row").mean(numeric_only=True).loc[study.rows]
    if all(row in study.measurements for row in study.rows):
        means["seconds"] = [study.measurements[row]["seconds"] for row in study.rows]
        note = f"Time is relative to {unit}, each row measured alone."
    else:
        note = f"Time is relative to {unit}, from the streams, beside which other jobs may have run."
    means["trained"] *= 100
    means["seconds"] /= means.loc[unit, "seconds"]
    shown = {
        "dice": Column("Dice", "high"),
        "gain": Column("Gain"),
        "trained": Column("Trained (%)", digits=1),
        "seconds": Column("Time"),
        "parameters": Column("Parameters", digits=0),
    }
    if study.baseline is None:
        del shown["gain"]
    columns = [METHOD, *map(Column, options), *shown.values()]
    return Table("Settings compared", columns, lines(options, means[list(shown)]), [note])


def efficiency(study: Study) -> Table:
    if missing := [row for row in study.rows if row not in study.measurements]:
        raise InputError(f"the cost of {missing[0]} on {study.benchmark.name} has not been measured")
    measured = [study.measurements[row] for row in study.rows]
    unit = study.measurements[study.baseline or study.rows[0]]
    hardware = sorted({f"{each['device']} in {each['precision']}, {each['threads']} threads" for each in measured})
    return Table(
        "Cost of a case",
        [METHOD, Column("Time", "low"), Column("ms", digits=1), *COSTS.values()],
        [
            Line(
                [row, each["seconds"] / unit["seconds"], 1000 * each["seconds"], *(each[name] for name in COSTS)],
                ranked=study.benchmark.rows[row].method not in ("source", "background"),
            )
            for row, each in zip(study.rows, measured, strict=True)
        ],
        [
            f"Each row ran in a process of its own on one stream of {unit['cases']} cases ({'; '.join(hardware)}).",
            f"Time is relative to {study.baseline}. Rows that do not adapt are not ranked.",
            "Peak memory is the process's on a CPU, and torch's allocation on a GPU.",
        ],
    )


def detection(study: Study) -> Table:
    cases = study.cases[(study.cases["order"] != "mixed") & (study.cases["recipe"] == study.experiment.recipes[0])]

    def line(row: str) -> Line:
        own = cases.loc[cases["row"] == row, ["position", "domain", "new_domain"]]
        changes, noticed, false_alarms = statistics.detection(own)
        share, rate = 100 * noticed / (changes or math.nan), 100 * false_alarms / (len(own) or math.nan)
        return Line([row, len(own), changes, share, rate])

    counts = [Column("Cases", digits=0), Column("Changes", digits=0)]
    noticed = Column(f"Noticed within {statistics.WINDOW} (%)", digits=1)
    return Table(
        "Changes of domain",
        [METHOD, *counts, noticed, Column("False alarms per 100")],
        [line(row) for row in study.rows],
        [
            f"The first mark within {statistics.WINDOW} cases of a change notices it. Any other mark is a false alarm, "
            "but for one at the start of a stream. Mixed streams are left out."
        ],
    )


def sweep(benchmark: Benchmark, results: Results) -> Table:
    found = []
    for name, streams in benchmark.sweeps().items():
        row = benchmark.rows[name]
        for recipe in dict.fromkeys(stream.recipe for stream in streams):
            scores = sweep_scores(row, results.sweeps[name], recipe)
            for index, (options, score) in enumerate(zip(row.candidates(), scores, strict=True)):
                setting = ", ".join(f"{option} = {option_text(options[option])}" for option in row.sweep)
                found.append(Line([name, recipe, setting, 100 * score, "yes" * (index == scores.index(max(scores)))]))
    return Table(
        "Sweep on the tuning split",
        [METHOD, Column("Recipe"), Column("Setting"), Column("Dice"), Column("Chosen")],
        found,
        ["Every swept row tried the same number of settings. The other tables show it with the chosen one."],
    )
