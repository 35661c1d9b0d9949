"""Tables of how well each row segments."""

import pandas as pd

from edcp.report import notes
from edcp.report.grids import lines, means, means_by, tested
from edcp.report.study import Study
from edcp.report.table import METHOD, Column, Interval, PValue, Table


def dice(study: Study) -> Table:
    runs, label = study.headline(study.runs), study.benchmark.label
    pairs = [(source, region) for source in study.sources for region in study.regions]
    return Table(
        "Dice (%) by source",
        [
            METHOD,
            *(Column(label(region), "high", group=label(source)) for source, region in pairs),
            Column("Average", "high"),
        ],
        lines(
            *(means(study, runs[runs["source"] == source], f"dice_{region}") for source, region in pairs),
            tested(study, means(study, runs, "dice")),
        ),
        [
            "Columns stand under their source, and hold the mean over its stream of the other domains.",
            *notes.significance([study]),
            *notes.control([study]),
        ],
    )


def distances(study: Study) -> Table:
    runs, unit = study.headline(study.runs), "/".join(study.cases["unit"].unique())
    pairs = [(metric, region) for metric in ("hd95", "msd") for region in study.regions]
    columns = [Column(study.benchmark.label(region), "low", group=metric.upper()) for metric, region in pairs]
    return Table(
        f"Surface distances ({unit})",
        [METHOD, *columns, Column("Penalised (%)")],
        lines(
            *(means(study, runs, f"{metric}_{region}") for metric, region in pairs),
            100 * study.means("penalties") / len(study.regions),
        ),
        [
            "HD95 is the 95th-percentile Hausdorff distance and MSD the mean surface distance, on the processed grid.",
            "Where only one of prediction and truth is empty, both are the image's diagonal; "
            "the last column is the share of such regions.",
        ],
    )


def gain(study: Study) -> Table:
    runs, found = study.headline(study.runs), study.differences
    repeats = runs.groupby(["row", "order", "seed", "training_seed"])["dice"].mean()
    kinds = {"seed": "seeds", "order": "orders"}
    variances = {kinds[kind]: repeats.unstack(kind).var(axis=1).groupby("row").mean() for kind in kinds}
    spreads = pd.DataFrame(variances).dropna(axis=1, how="all") ** 0.5
    tests = [(mean, Interval(low, high), PValue(p)) for mean, low, high, p, _ in found.itertuples(index=False)]
    return Table(
        f"Gain in Dice over {notes.reference_name(study)}",
        [
            *(METHOD, Column("Dice", "high"), Column("Gain", "high", signed=True)),
            *(Column("95% CI", signed=True), Column("p"), Column("Runs", digits=0)),
            *(Column(kind, group="SD over") for kind in spreads),
        ],
        lines(
            means(study, runs, "dice"),
            pd.DataFrame(tests, study.rows, dtype=object),
            repeats.groupby("row").size(),
            spreads,
        ),
        [
            "A run is one training seed, order and adapter's seed, over all sources.",
            "Gains are paired on the streams that both rows ran.",
            notes.coverage([study]),
            "p is two-sided and corrected for the number of rows by Holm's method; intervals are not.",
            *notes.control([study]),
        ],
    )


def forgetting(study: Study) -> Table:
    dice = study.dice_by_round()
    columns = [Column(f"{number:.0f}", "high", group="Round") for number in dice]
    return Table(
        "Dice (%) by round",
        [METHOD, *columns, Column("Last minus best")],
        lines(*means_by(study, study.rounds, "dice", "round", list(dice)), dice.iloc[:, -1] - dice.max(axis=1)),
    )


def orders(study: Study) -> Table:
    runs = study.headline(study.runs)
    labels = list(runs["order"].unique())
    dice = runs.groupby(["row", "order"])["dice"].mean().groupby("row")
    return Table(
        "Dice (%) by order of domains",
        [METHOD, *(Column(label, "high") for label in labels), Column("Range")],
        lines(*means_by(study, runs, "dice", "order", labels), (dice.max() - dice.min()).where(dice.count() > 1)),
        ["Each order has its own seed."] if study.experiment.paired else [],
    )


def recipes(study: Study) -> Table:
    names, runs = study.experiment.recipes, study.gains[~study.gains["own"]]
    values = ["dice", "gain"] if study.baseline else ["dice"]
    columns = [Column(name, "high", group=value.title(), signed=value == "gain") for value in values for name in names]
    return Table(
        "Dice (%) by the source's training recipe",
        [METHOD, *columns],
        lines(*(column for value in values for column in means_by(study, runs, value, "recipe", names))),
    )


def harm(study: Study) -> Table:
    names, found = study.experiment.recipes, []
    for recipe in names:
        parts = [pd.Series(recipe, study.rows)] * (len(names) > 1)
        for _, runs in study.gains[study.gains["recipe"] == recipe].groupby("own"):
            networks = runs.groupby(["row", "source", "training_seed"])["gain"].mean()
            parts += [*means_by(study, runs, "gain", "source", study.sources), networks.groupby("row").min()]
        found += [line for line in lines(*parts) if line.values[0] != study.baseline]
    groups = ["Other domains", "Own domain"][: study.runs["own"].nunique()]
    sources = [*map(study.benchmark.label, study.sources), "Worst"]
    columns = [Column(source, group=group, signed=True) for group in groups for source in sources]
    return Table(
        "Harm to each source, as gain in Dice",
        [METHOD, *[Column("Recipe")] * (len(names) > 1), *columns],
        found,
        [
            "A negative gain is harm, and the worst is that of a single network.",
            *["Own-domain cases are of patients that the source did not train on."] * (len(groups) > 1),
        ],
    )
