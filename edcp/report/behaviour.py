"""Tables of what each row's settings do, and what it costs."""

import json
import math

import pandas as pd

from edcp.errors import InputError
from edcp.evaluation.experiments import Benchmark
from edcp.evaluation.tuning import sweep_scores
from edcp.report.files import Results
from edcp.report.grids import lines, means
from edcp.report.study import Study
from edcp.report.table import METHOD, Column, Line, Table

COSTS = {
    "parameters": Column("Parameters", "low", digits=0),
    "forward_passes": Column("Forward passes", "low", digits=2),
    "backward_passes": Column("Backward passes", "low", digits=2),
    "peak_mb": Column("Peak memory (MB)", "low", digits=0),
}


def option_text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "none" if value is None else str(value)


def differing_options(study: Study) -> pd.DataFrame:
    """By row, the options that take more than one value among the rows that have them."""
    recorded = study.headline(study.runs).groupby("row")["options"].unique()

    def texts(choices: list[dict[str, object]]) -> dict[str, str]:
        """A sweep chooses for each training seed apart."""
        return {name: " / ".join(dict.fromkeys(option_text(each[name]) for each in choices)) for name in choices[0]}

    options = pd.DataFrame([texts(list(map(json.loads, recorded[row]))) for row in study.rows], index=study.rows)
    return options.loc[:, options.nunique() > 1].fillna("")


def settings(study: Study) -> Table:
    """An ablation or a sensitivity study."""
    options = differing_options(study)
    runs = study.headline(study.gains)
    values = study.means("trained", "parameters")
    values["dice"], values["gain"] = means(study, runs, "dice"), means(study, runs, "gain")
    values["trained"] *= 100
    shown = {
        "dice": Column("Dice", "high"),
        "gain": Column("Gain", signed=True),
        "trained": Column("Trained (%)"),
        "seconds": Column("Time", digits=2),
        "parameters": Column("Parameters", digits=0),
    }
    if study.baseline is None:
        del shown["gain"]
    if all(row in study.measurements for row in study.rows):
        values["seconds"], notes = relative_times(study)
    else:
        # The streams' own times depend on what ran beside them.
        del shown["seconds"]
        notes = []
    columns = [METHOD, *map(Column, options), *shown.values()]
    return Table("Settings compared", columns, lines(options, values[list(shown)]), notes)


def relative_times(study: Study) -> tuple[list[float], list[str]]:
    """Each row's time over the baseline's, NaN where other load spoiled it, and the notes that go with them."""
    unit, measured = study.baseline or study.rows[0], {row: study.measurements[row] for row in study.rows}
    watched = all("relative" in each for each in measured.values())
    times = {row: each["relative" if watched else "seconds"] or math.nan for row, each in measured.items()}
    label = study.benchmark.row_label
    notes = [f"The time of {label(unit)} is 1."]
    if not watched:
        notes.append("These measurements are of a release that did not watch for other load.")
    if rows := [label(row) for row, each in measured.items() if each.get("one_thread") and each["relative"]]:
        notes.append(f"The machine was busy, so it is processor time on one thread for {', '.join(rows)}.")
    if any(not (each["seconds"] and times[row] > 0) for row, each in measured.items()):
        notes.append("Times that other load disturbed are left blank; --forcerun measure takes them again.")
    return [time / times[unit] for time in times.values()], notes


def efficiency(study: Study) -> Table:
    if missing := [row for row in study.rows if row not in study.measurements]:
        raise InputError(f"the cost of {missing[0]} on {study.benchmark.task_name} has not been measured")
    measured = [study.measurements[row] for row in study.rows]
    times, notes = relative_times(study)
    hardware = sorted({f"{each['device']} in {each['precision']}, {each['threads']} threads" for each in measured})
    return Table(
        "Cost of a case",
        [METHOD, Column("Time", "low", digits=2), Column("ms"), *COSTS.values()],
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
            *["Costs are those of the first training seed."] * (len(study.training_seeds) > 1),
            "Rows that do not adapt are not ranked.",
            "Peak memory is the process's on a CPU, and torch's allocation on a GPU.",
        ],
    )


def sweep(pool: list[Benchmark], results: dict[str, Results]) -> Table:
    found = []
    for benchmark in pool:
        seed = [benchmark.training_seed] * (len(pool) > 1)
        for name, streams in benchmark.sweeps().items():
            row = benchmark.rows[name]
            for recipe in dict.fromkeys(stream.recipe for stream in streams):
                scores = sweep_scores(row, results[benchmark.name].sweeps[name], recipe)
                for index, (options, score) in enumerate(zip(row.candidates(), scores, strict=True)):
                    setting = ", ".join(f"{option} = {option_text(options[option])}" for option in row.sweep)
                    chosen = "yes" * (index == scores.index(max(scores)))
                    found.append(Line([name, *seed, recipe, setting, 100 * score, chosen]))
    seeds = [Column("Training seed", digits=0)] * (len(pool) > 1)
    return Table(
        "Sweep on the tuning split",
        [METHOD, *seeds, Column("Recipe"), Column("Setting"), Column("Dice", digits=2), Column("Chosen")],
        found,
        ["Every swept row tried the same number of settings. The other tables show it with the chosen one."],
    )
