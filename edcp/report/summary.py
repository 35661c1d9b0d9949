"""Gain and harm across tasks, for one kind of network."""

import math

import pandas as pd

from edcp.report import notes
from edcp.report.grids import lines, means, tested
from edcp.report.study import Study
from edcp.report.table import METHOD, Column, Line, Mean, Table, Value

LARGE_LOSS = 10
HARM = [
    Column("source", "high", group="Worst", signed=True),
    Column("own domain", "high", group="Worst", signed=True),
    Column(f"Lose over {LARGE_LOSS} (%)", "low"),
]


def summary(kind: str, studies: list[Study]) -> Table:
    rows = list(dict.fromkeys(row for study in studies for row in study.rows if row != study.baseline))
    cases = pd.concat(study.paired(study.baseline).assign(task=index) for index, study in enumerate(studies))
    networks = cases.groupby(["own", "row", "task", "training_seed", "source"], observed=True)["gain"].mean()
    worst = networks.groupby(["row", "own"], observed=True).min().unstack().reindex(columns=[False, True])
    gains = [tested(study, means(study, study.headline(study.gains), "gain")) for study in studies]
    overall = pd.concat([gain.map(lambda mean: mean.value) for gain in gains], axis=1).mean(axis=1, skipna=False)
    losses = 100 * (cases["gain"] < -LARGE_LOSS).groupby(cases["row"], observed=True).mean()
    unadapted: list[Mean] = [means(study, study.headline(study.runs), "dice")[study.baseline] for study in studies]
    first: list[Value] = [*unadapted, sum(mean.value for mean in unadapted) / len(studies), *[math.nan] * len(HARM)]
    columns = [Column(name, "high", signed=True) for name in [*map(data_name, studies), "Mean"]]
    return Table(
        f"Gain in Dice across tasks: {kind} networks",
        [METHOD, *columns, *HARM],
        [
            Line(["Dice with no adaptation", *first], ranked=False, ruled=True),
            *lines(*(score.reindex(rows) for score in [*gains, overall, worst, losses])),
        ],
        [
            *notes.across_tasks(studies, notes.warnings, data_name),
            "A task's column is the mean over its networks' streams of other domains, and the mean weighs tasks alike.",
            "The worst are of single networks, on the other domains and on unseen cases of their own.",
            "The last column counts the cases of both kinds of stream, in all tasks.",
            *notes.significance(studies),
            *notes.control(studies),
            *notes.across_tasks(studies, notes.protocol, data_name),
        ],
    )


def data_name(study: Study) -> str:
    return study.benchmark.label(study.benchmark.data)
