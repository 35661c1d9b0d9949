"""Tables of how well each row segments."""

from collections.abc import Sequence

import pandas as pd

from edcp.report.statistics import RESAMPLES, gain_interval
from edcp.report.study import Study
from edcp.report.table import Column, Line, Table

METHOD = Column("Method")


def lines(*frames: pd.DataFrame | pd.Series) -> list[Line]:
    """The frames side by side, after their shared index."""
    return [Line(values) for values in pd.concat(frames, axis=1).itertuples(name=None)]


def spread_out(study: Study, runs: pd.DataFrame, value: str, by: str, keys: Sequence[str]) -> pd.DataFrame:
    """The mean of `value` for each row, with a column for each of `keys`."""
    return runs.groupby(["row", by])[value].mean().unstack().reindex(index=study.rows, columns=keys)


def dice(study: Study) -> Table:
    runs = study.headline(study.runs)
    regions = {region: spread_out(study, runs, f"dice_{region}", "source", study.sources) for region in study.regions}
    pairs = [(source, region) for source in study.sources for region in study.regions]
    return Table(
        "Dice (%) by source",
        [METHOD, *(Column(" ".join(pair), "high") for pair in pairs), Column("Average", "high")],
        lines(*(regions[region][source] for source, region in pairs), study.means("dice")),
        ["A column names the source; its value is the mean over the stream of the other domains."],
    )


def distances(study: Study) -> Table:
    unit = "/".join(study.cases["unit"].unique())
    pairs = [(metric, region) for metric in ("hd95", "msd") for region in study.regions]
    scores = study.means(*(f"{metric}_{region}" for metric, region in pairs))
    return Table(
        f"Surface distances ({unit})",
        [METHOD, *(Column(f"{metric.upper()} {region}", "low") for metric, region in pairs), Column("Penalised (%)")],
        lines(scores, 100 * study.means("penalties") / len(study.regions)),
        [
            "HD95 is the 95th-percentile Hausdorff distance and MSD the mean surface distance, on the processed grid.",
            "Where only one of prediction and truth is empty, both are the image's diagonal; "
            "the last column is the share of such regions.",
        ],
    )


def gain(study: Study) -> Table:
    cases = dict(list(study.headline(study.cases).groupby("row", observed=True)))
    repeats = study.headline(study.gains).groupby(["row", "order", "seed"])[["dice", "gain"]].mean()
    dice = repeats["dice"].groupby("row")
    means = pd.concat([dice.size(), dice.mean()], axis=1).loc[study.rows]
    variances = {"runs": dice.var()}
    for varying, fixed in [("seeds", "order"), ("orders", "seed")]:
        variances[varying] = repeats["dice"].groupby(["row", fixed]).var().groupby("row").mean()
    spreads = pd.DataFrame(variances).dropna(axis=1, how="all") ** 0.5
    intervals = pd.DataFrame([gain_interval(cases[row], cases[study.baseline]) for row in study.rows], study.rows)
    return Table(
        "Gain in Dice over no adaptation",
        [
            *(METHOD, Column("Runs", digits=0), Column("Dice", "high")),
            *(Column(f"SD over {varying}") for varying in spreads),
            *(Column("Gain", "high"), Column("95% from"), Column("95% to")),
        ],
        lines(means, spreads, repeats["gain"].groupby("row").mean(), intervals),
        [
            "A run is one order and seed over all sources.",
            f"Gains are paired on the streams that both rows ran; the interval resamples patients {RESAMPLES} times.",
        ],
    )


def forgetting(study: Study) -> Table:
    dice = study.dice_by_round()
    return Table(
        "Dice (%) by round",
        [METHOD, *(Column(f"Round {number:.0f}", "high") for number in dice), Column("Last minus best")],
        lines(dice, dice.iloc[:, -1] - dice.max(axis=1)),
    )


def orders(study: Study) -> Table:
    runs = study.headline(study.runs)
    labels = list(runs["order"].unique())
    dice = spread_out(study, runs, "dice", "order", labels)
    return Table(
        "Dice (%) by order of domains",
        [METHOD, *(Column(label, "high") for label in labels), Column("Range")],
        lines(dice, (dice.max(axis=1) - dice.min(axis=1)).where(dice.count(axis=1) > 1)),
        ["Each order has its own seed."] if study.experiment.paired else [],
    )


def recipes(study: Study) -> Table:
    names = list(study.experiment.recipes)
    runs = study.gains[~study.gains["own"]]
    values = ["dice", "gain"] if study.baseline else ["dice"]
    return Table(
        "Dice (%) by the source's training recipe",
        [METHOD, *(Column(f"{value.title()}, {name}", "high") for value in values for name in names)],
        lines(*(spread_out(study, runs, value, "recipe", names) for value in values)),
    )


def harm(study: Study) -> Table:
    found = []
    for recipe in study.experiment.recipes:
        for own, runs in study.gains[study.gains["recipe"] == recipe].groupby("own"):
            gains = spread_out(study, runs, "gain", "source", study.sources).drop(study.baseline)
            cases = "own domain" if own else "other domains"
            found += [Line([row, recipe, cases, *values, min(values)]) for row, *values in gains.itertuples()]
    return Table(
        "Harm: gain in Dice for each source",
        [METHOD, Column("Recipe"), Column("Cases"), *map(Column, study.sources), Column("Worst")],
        found,
        ["A negative gain is harm. Own-domain cases are of patients that the source did not train on."],
    )
