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
    options = differing_options(study)
    means = study.headline(study.gains).groupby("row").mean(numeric_only=True).loc[study.rows]
    means["trained"] *= 100
    shown = {
        "dice": Column("Dice", "high"),
        "gain": Column("Gain"),
        "trained": Column("Trained (%)", digits=1),
        "seconds": Column("Time"),
        "parameters": Column("Parameters", digits=0),
    }
    if study.baseline is None:
        del shown["gain"]
    if all(row in study.measurements for row in study.rows):
        means["seconds"], notes = relative_times(study)
    else:
        # The streams' own times depend on what ran beside them.
        del shown["seconds"]
        notes = []
    columns = [METHOD, *map(Column, options), *shown.values()]
    return Table("Settings compared", columns, lines(options, means[list(shown)]), notes)


def relative_times(study: Study) -> tuple[list[float], list[str]]:
    """Each row's time over the baseline's, NaN where other load spoiled it, and the notes that go with them."""
    unit, measured = study.baseline or study.rows[0], {row: study.measurements[row] for row in study.rows}
    watched = all("relative" in each for each in measured.values())
    times = {row: each["relative" if watched else "seconds"] or math.nan for row, each in measured.items()}
    notes = [f"Time is relative to {unit}."]
    if not watched:
        notes.append("These measurements are of a release that did not watch for other load.")
    if rows := [row for row, each in measured.items() if each.get("one_thread") and each["relative"]]:
        notes.append(f"The machine was busy, so it is processor time on one thread for {', '.join(rows)}.")
    if any(not (each["seconds"] and times[row] > 0) for row, each in measured.items()):
        notes.append("Times that other load disturbed are left blank; --forcerun measure takes them again.")
    return [time / times[unit] for time in times.values()], notes


def efficiency(study: Study) -> Table:
    if missing := [row for row in study.rows if row not in study.measurements]:
        raise InputError(f"the cost of {missing[0]} on {study.benchmark.name} has not been measured")
    measured = [study.measurements[row] for row in study.rows]
    times, notes = relative_times(study)
    hardware = sorted({f"{each['device']} in {each['precision']}, {each['threads']} threads" for each in measured})
    return Table(
        "Cost of a case",
        [METHOD, Column("Time", "low"), Column("ms", digits=1), *COSTS.values()],
        [
            Line(
                [row, time, 1000 * (each["seconds"] or math.nan), *(each[name] for name in COSTS)],
                ranked=study.benchmark.rows[row].method not in ("source", "background"),
            )
            for row, time, each in zip(study.rows, times, measured, strict=True)
        ],
        [
            f"Each row ran in its own process on one stream of {measured[0]['cases']} cases ({'; '.join(hardware)}).",
            *notes,
            "Rows that do not adapt are not ranked.",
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
