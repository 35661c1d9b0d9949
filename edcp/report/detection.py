"""Whether a row notices a new domain."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from edcp.report.study import Study
from edcp.report.table import METHOD, Column, Line, Table

WINDOW = 5


def detection(study: Study) -> Table:
    marking = set(study.cases.loc[study.cases["new_domain"] > 0, "row"].unique())
    cases = study.cases[(study.cases["order"] != "mixed") & (study.cases["recipe"] == study.experiment.recipes[0])]

    def line(row: str) -> Line:
        own = cases.loc[cases["row"] == row, ["position", "domain", "new_domain"]]
        changes, noticed, false_alarms = counted(own)
        share, rate = 100 * noticed / (changes or math.nan), 100 * false_alarms / (len(own) or math.nan)
        return Line([row, len(own), changes, share, rate])

    counts = [Column("Cases", digits=0), Column("Changes", digits=0)]
    return Table(
        "Changes of domain",
        [METHOD, *counts, Column(f"Noticed within {WINDOW} (%)"), Column("False alarms per 100")],
        [line(row) for row in study.rows if row in marking],
        [
            f"The first mark within {WINDOW} cases of a change notices it. Any other mark is a false alarm, "
            "but for one at the start of a stream. Mixed streams do not count.",
            "Rows that marked no case at all, such as those with no detector, are left out.",
        ],
    )


class Detection(NamedTuple):
    changes: int
    noticed: int
    false_alarms: int


def counted(cases: pd.DataFrame) -> Detection:
    """The first mark within `WINDOW` cases of a change notices it; every other mark is a false alarm.

    The start of a stream is no change, but a method may fairly mark it once.
    """
    first = cases["position"].to_numpy() == 0
    domains = cases["domain"].cat.codes.to_numpy()
    begins = first | (domains != np.roll(domains, 1))
    starts, stretch = np.flatnonzero(begins), np.cumsum(begins) - 1
    marks = np.flatnonzero(cases["new_domain"])
    answered = np.unique(stretch[marks][marks - starts[stretch[marks]] < WINDOW])
    return Detection(int((begins & ~first).sum()), int((~first[starts[answered]]).sum()), len(marks) - len(answered))
