"""How well the estimated quality ranks masks, and the mark for review picks the bad ones, across tasks."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from edcp.errors import InputError
from edcp.report import notes
from edcp.report.figures import COLOURS, drawn_rows
from edcp.report.picture import PAGE_WIDTH, Drawing
from edcp.report.ranking import BAD, GOOD, excess_risk, marked_shares, risks, spearman
from edcp.report.study import Study
from edcp.report.table import Column, Line, Table

SCORES = ("quality", "entropy")
NETWORK = ["row", "training_seed", "source"]
COVERAGE = np.linspace(0, 1, 51)
MOST_POINTS = 3000


def masks_of(study: Study) -> pd.DataFrame:
    """The first recipe's masks, of all domains. Each score is higher for a mask that it takes to be better."""
    cases, (rows, _) = study.cases, drawn_rows(study)
    cases = cases[(cases["recipe"] == study.experiment.recipes[0]) & cases["row"].isin(rows)]
    if cases["quality"].isna().any():
        raise InputError(f"some {name_of(study)} records have no quality: delete them to stream them anew")
    return cases[[*NETWORK, "dice", "review"]].assign(quality=100 * cases["quality"], entropy=-cases["entropy"])


def name_of(study: Study) -> str:
    return study.benchmark.label(study.benchmark.task_name)


def remarks(studies: list[Study]) -> list[str]:
    about = "Masks are those of every method, on the other domains and on the source's own where that was streamed."
    return [*notes.across_tasks(studies, notes.warnings, name_of), about]


def table(studies: list[Study]) -> Table:
    def ranking(masks: pd.DataFrame) -> pd.Series:
        networks = [each for _, each in masks.groupby(NETWORK, observed=True)]
        measures = [(measure, score) for measure in (spearman, excess_risk) for score in SCORES]
        figures = [[measure(each[score], each["dice"]) for measure, score in measures] for each in networks]
        return pd.Series([*pd.DataFrame(figures).mean(), (masks["quality"] - masks["dice"]).abs().mean()])

    tasks = [masks_of(study) for study in studies]
    rankings = pd.DataFrame(map(ranking, tasks))
    lines = [
        Line([name_of(study), *figures, *marked_shares(masks["review"], masks["dice"])], ruled=study is studies[-1])
        for study, masks, figures in zip(studies, tasks, rankings.to_numpy().tolist(), strict=True)
    ]
    pooled = pd.concat(masks[["review", "dice"]] for masks in tasks)
    lines.append(Line(["All", *rankings.mean(), *marked_shares(pooled["review"], pooled["dice"])]))
    columns = [
        Column("Task"),
        *(Column(score, digits=2, group="Spearman") for score in SCORES),
        *(Column(score, group="Excess risk") for score in SCORES),
        Column("Error"),
        *(Column(name, digits=0, group="Marked (%)") for name in (f"under {BAD}", f"over {GOOD}")),
    ]
    explained = [
        "Spearman's correlation with the true Dice, and the excess risk, are means over networks and methods.",
        "The excess risk is the area under the risk-coverage curve above the best possible, in points of Dice.",
        "The error is the mean absolute difference between the quality and the Dice.",
        "The last columns are the shares marked for review, of the masks with such a Dice.",
        "The last line pools the masks for those, and otherwise weighs tasks alike.",
    ]
    return Table("Estimated quality against true Dice", columns, lines, remarks(studies) + explained)


def plot(studies: list[Study]) -> Drawing:
    figure = Figure(figsize=(PAGE_WIDTH, 3.0))
    left, right = figure.subplots(1, 2)
    tasks = [masks_of(study) for study in studies]
    draw_masks(left, pd.concat(masks[["quality", "dice", "review"]] for masks in tasks))
    styles = {"quality": ("#A50F15", "-"), "entropy": (COLOURS[0], "--"), "dice": ("black", ":")}
    for score, (colour, dashes) in styles.items():
        curve = np.mean([mean_curve(masks, score) for masks in tasks], axis=0)
        right.plot(100 * COVERAGE, curve, color=colour, ls=dashes, label=f"by {score.replace('dice', 'true Dice')}")
    right.set(xlabel="Masks kept, best first (%)", ylabel="Mean Dice of those kept (%)")
    right.legend()
    explained = [
        f"Left: up to {MOST_POINTS:,} masks, drawn at random.",
        "Right: each network's masks under each method are ranked apart, and tasks weigh alike.",
    ]
    return Drawing("Estimated quality and true Dice", figure, remarks(studies) + explained)


def draw_masks(axes: Axes, masks: pd.DataFrame) -> None:
    shown = masks.sample(min(len(masks), MOST_POINTS), random_state=0)
    for review, label, colour, marker in [
        (1, "marked for review", COLOURS[1], "x"),
        (0, "not marked", COLOURS[0], "."),
    ]:
        chosen = shown[shown["review"] == review]
        axes.scatter(chosen["quality"], chosen["dice"], 7, colour, marker=marker, lw=0.4, alpha=0.6, label=label)
    axes.plot([0, 100], [0, 100], color="black", lw=0.6)
    axes.set(xlabel="Estimated quality (%)", ylabel="Dice (%)")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, markerscale=2)


def mean_curve(masks: pd.DataFrame, score: str) -> np.ndarray:
    curves = (100 - risks(each[score], each["dice"]) for _, each in masks.groupby(NETWORK, observed=True))
    return np.mean([np.interp(COVERAGE * len(curve), np.arange(len(curve)) + 1, curve) for curve in curves], axis=0)
