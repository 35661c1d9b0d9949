"""Gain and harm across tasks, for one kind of network."""

import math

import pandas as pd

from edcp.report.accuracy import METHOD, lines
from edcp.report.notes import data_notes, experiment_notes
from edcp.report.study import Study
from edcp.report.table import Column, Line, Table

LARGE_LOSS = 10
HARM = [
    Column("Worst source", "high"),
    Column("Worst own domain", "high"),
    Column(f"Lose over {LARGE_LOSS} (%)", "low"),
]


def summary(kind: str, studies: list[Study]) -> Table:
    cases = pd.concat(map(paired_cases, studies))
    tasks, rows = list(cases["task"].unique()), list(cases.loc[~cases["baseline"], "row"].unique())
    networks = cases.groupby(["own", "row", "task", "training_seed", "source"]).mean().reset_index()
    others, own = networks[~networks["own"]], networks[networks["own"]]
    gains = others.groupby(["row", "task"])["gain"].mean().unstack()[tasks]
    scores = [
        gains,
        gains.mean(axis=1, skipna=False),
        *(streams.groupby("row")["gain"].min() for streams in (others, own)),
        100 * (cases["gain"] < -LARGE_LOSS).groupby(cases["row"]).mean(),
    ]
    unadapted = others[others["baseline"] == 1].groupby("task")["dice"].mean()[tasks]
    return Table(
        f"Gain in Dice across tasks: {kind} networks",
        [METHOD, *(Column(task, "high") for task in tasks), Column("Mean", "high"), *HARM],
        [
            Line(["Dice with no adaptation", *unadapted, unadapted.mean(), *[math.nan] * len(HARM)], ranked=False),
            *lines(*(score.reindex(rows) for score in scores)),
        ],
        [
            *task_notes(studies),
            f"Training seeds: {', '.join(map(str, cases['training_seed'].unique()))}.",
            "A task's column is the mean over its networks' streams of other domains, and the mean weighs tasks alike.",
            "The worst are of single networks, on the other domains and on unseen cases of their own.",
            "The last column counts the cases of both kinds of stream, in all tasks.",
        ],
    )


def paired_cases(study: Study) -> pd.DataFrame:
    """The first recipe's cases, each with its gain over no adaptation at the same place in the same stream."""
    cases = study.cases[study.cases["recipe"] == study.experiment.recipes[0]]
    place, baseline = ["stream", "position"], cases["row"] == study.baseline
    unadapted = cases[baseline].groupby(place, observed=True)["dice"].first().rename("unadapted")
    return (
        cases[["row", "source", "own", "dice"]]
        .astype({"row": str, "source": str})
        .assign(
            gain=cases["dice"] - cases.join(unadapted, on=place)["unadapted"],
            baseline=baseline,
            task=study.benchmark.data,
            training_seed=study.benchmark.training_seed,
        )
    )


def task_notes(studies: list[Study]) -> list[str]:
    """Each note once, after the tasks that it is about."""
    about: dict[str, dict[str, None]] = {}
    for study in studies:
        for note in data_notes(study.benchmark) + experiment_notes(study.experiment, study.sources):
            about.setdefault(note, {})[study.benchmark.data] = None
    return [f"({', '.join(tasks)}) {note}" for note, tasks in about.items()]
