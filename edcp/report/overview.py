"""What the report opens with: which row wins each task, by how much, and whom it harms."""

import math
from collections import Counter
from typing import NamedTuple

from edcp.report import notes
from edcp.report.statistics import Difference, difference
from edcp.report.study import Study
from edcp.report.summary import LARGE_LOSS
from edcp.report.table import Column, Interval, Line, Table, Value

COLUMNS = [
    Column("Task"),
    *(Column("method", group="Best"), Column("Dice", group="Best")),
    *(Column(name, group="Over no adaptation", signed=True) for name in ("gain", "95% CI")),
    *(Column(name, group="Over the runner-up", signed=True) for name in ("method", "lead", "95% CI")),
    *(Column(name, group="Whom it harms", signed=name == "gain") for name in ("worst shift", "gain", "cases (%)")),
]
UNKNOWN = Difference(math.nan)


class Outcome(NamedTuple):
    """`shift` is the source and domain on which the winner gains least, and `losing` the share of cases it harms."""

    task: str
    winner: str
    dice: float
    gain: Difference
    runner_up: str
    lead: Difference
    shift: str = ""
    worst: float = math.nan
    losing: float = math.nan

    def values(self) -> list[Value]:
        gain, lead = ((each.mean, Interval(each.low, each.high)) for each in (self.gain, self.lead))
        return [self.task, self.winner, self.dice, *gain, self.runner_up, *lead, self.shift, self.worst, self.losing]


def overview(studies: list[Study]) -> tuple[str, Table]:
    """A few sentences, and the table that they rest on."""
    outcomes = list(map(outcome, studies))
    remarks = [
        *notes.across_tasks(studies, notes.warnings, task_name),
        "Each task's first experiment, on the other domains.",
        notes.coverage(studies),
        "They do not allow for picking the best row afterwards.",
        "The worst shift is the source and domain on which the best method gains least, own domains included; "
        f"the last column is the share of cases that lose over {LARGE_LOSS} Dice.",
    ]
    return verdict(outcomes), Table("Which method wins", COLUMNS, [Line(each.values()) for each in outcomes], remarks)


def outcome(study: Study) -> Outcome:
    benchmark, dice = study.benchmark, study.means("dice")["dice"]
    # A row with fewer runs is ranked by its gain on those.
    scores = study.differences["mean"] if study.reference else dice
    winner, *others = scores.round(9).sort_values(ascending=False, kind="stable").index
    found = Outcome(task_name(study), benchmark.row_label(winner), dice[winner], UNKNOWN, "", UNKNOWN)
    if others:
        pairs = study.headline(study.paired(others[0]))
        found = found._replace(runner_up=benchmark.row_label(others[0]), lead=difference(pairs[pairs["row"] == winner]))
    if study.baseline in (None, winner):
        return found
    pairs = study.paired(study.baseline).loc[lambda pairs: pairs["row"] == winner]
    shifts = pairs.groupby(["source", "domain"], observed=True)["gain"].mean()
    source, domain = map(benchmark.label, shifts.idxmin())
    return found._replace(
        gain=difference(study.headline(pairs)),
        shift=f"{source} → {'itself' if domain == source else domain}",
        worst=shifts.min(),
        losing=100 * (pairs["gain"] < -LARGE_LOSS).mean(),
    )


def verdict(outcomes: list[Outcome]) -> str:
    wins = Counter(each.winner for each in outcomes).most_common()
    tasks = f"{len(outcomes)} task{'s' * (len(outcomes) > 1)}"
    gains, leads = (sum(getattr(each, kind).low > 0 for each in outcomes) for kind in ("gain", "lead"))
    sentences = [
        f"Of {tasks}, the best method is {notes.listed(f'{name} on {count}' for name, count in wins)}.",
        f"By the 95% intervals, it is clearly above no adaptation on {gains or 'none'}, "
        f"and above the runner-up on {leads or 'none'}.",
    ]
    if harmed := [each for each in outcomes if round(each.worst, 1) < 0]:
        most = min(harmed, key=lambda each: each.worst)
        sentences.append(
            f"On {len(harmed)} it harms some domain, at worst by {-most.worst:.1f} Dice ({most.task}, {most.shift})."
        )
    return " ".join(sentences)


def task_name(study: Study) -> str:
    return study.benchmark.label(study.benchmark.task_name)
