"""The figures of docs/quality.md, each task judged by weights that were fitted to the other tasks' tuning cases.

Run it in a project whose `wide` preset has trained the seeds: python benchmarks/quality_figures.py SEED SEED...
With --tuning, it judges the tuning cases in place of the reporting ones.
"""

import sys
from collections import defaultdict
from itertools import combinations

import numpy as np
import pandas as pd
from quality_fit import fitted
from quality_trials import DATA, dice_of, trials

from edcp.process import tune_process
from edcp.quality.calibration import calibrate
from edcp.report.ranking import BAD, GOOD, excess_risk, marked_shares, spearman

NETWORK = ["data", "network", "seed", "method"]
SCORES = ["quality", "no profile", "entropy", "ensemble"]
DRAWS = 5


def pairwise_dice(judged):
    """For each case, the mean Dice between the masks of every two training seeds."""
    members = defaultdict(list)
    for trial in judged:
        members[trial._replace(seed=0)[:6]].append(trial.masks)
    pairs = (combinations(members[trial._replace(seed=0)[:6]], 2) for trial in judged)
    return [pd.Series([dice_of(*np.unpackbits(pair, -1)).mean() for pair in each]).mean() for each in pairs]


def as_frame(judged, weights):
    def line(trial):
        assessment, bare = (evidence.assessment(weights[trial.data]) for evidence in (trial.evidence, trial.bare))
        return {
            **dict(zip([*NETWORK, "scan"], trial[:5], strict=True)),
            **{"assessment": assessment, "regions": trial.dice, "dice": 100 * trial.dice.mean()},
            **{"quality": assessment.quality, "review": bool(assessment.reasons), "entropy": -assessment.entropy},
            **{"no profile": bare.quality, "review, no profile": bool(bare.reasons), "empty": not trial.masks.any()},
        }

    return pd.DataFrame(map(line, judged)).assign(ensemble=pairwise_dice(judged))


def show(title, table):
    print(f"\n{title}\n{table.round(3).to_string()}")


def show_ranking(usual):
    scores = [score for score in SCORES if usual[score].notna().all()]
    for measure in (spearman, excess_risk):
        lines = {
            network: {score: measure(masks[score], masks["dice"]) for score in scores}
            for network, masks in usual.groupby(NETWORK)
        }
        networks = pd.DataFrame(lines).T.rename_axis(NETWORK)
        tasks = networks.groupby("data").mean()
        methods = networks.groupby(["method", "data"]).mean().groupby("method").mean()
        show(
            f"{measure.__name__}, of each network's masks", pd.concat([tasks, tasks.mean().to_frame("mean").T, methods])
        )


def show_marks(usual, odd):
    marks = ["review", "review, no profile"]
    columns = pd.MultiIndex.from_product([marks, [f"under {BAD}", f"over {GOOD}"]])
    shares = {
        data: [share for mark in marks for share in marked_shares(masks[mark], masks["dice"])]
        for data, masks in [*usual.groupby("data"), ("all", usual)]
    }
    show("% marked, by true Dice", pd.DataFrame(shares, columns).T)
    kinds = odd["scan"].where(odd["scan"] != "healthy", "healthy, " + odd["empty"].map({True: "empty", False: "found"}))
    show("% of odd scans marked", (100 * odd.groupby(kinds)[marks].mean()).assign(scans=kinds.value_counts()))


def show_calibration(usual):
    """Labelled cases are drawn from a network's masks, and the error is that of the rest."""
    random, lines = np.random.default_rng(0), []
    for (data, *_), masks in usual.groupby(NETWORK):
        for count in [count for count in (5, 10) for _ in range(DRAWS) if len(masks) > count + 4]:
            labelled, rest = (shuffled := masks.sample(frac=1, random_state=random))[:count], shuffled[count:]
            calibration = calibrate(list(labelled["assessment"]), list(labelled["regions"]))
            estimates = {"before": rest["quality"], "after": [calibration(each).quality for each in rest["assessment"]]}
            errors = {name: np.abs(each - rest["dice"] / 100).mean() for name, each in estimates.items()}
            lines.append({"labelled": count, "data": data, **errors})
    tasks = pd.DataFrame(lines).groupby(["labelled", "data"]).mean()
    show("Mean absolute error of the quality, and with calibration", tasks.groupby("labelled").mean())


def show_all(judged, tuning):
    weights = {data: fitted([trial for trial in tuning if trial.data != data]) for data in DATA}
    masks = as_frame(judged, weights)
    usual, odd = masks[masks["scan"] == "usual"], masks[masks["scan"] != "usual"]
    show_ranking(usual)
    show_marks(usual, odd)
    show_calibration(usual)
    print(f"\nFitted to all tasks: {fitted(tuning)}")


if __name__ == "__main__":
    tune_process()
    seeds = [int(word) for word in sys.argv[1:] if word != "--tuning"]
    part = "tune" if "--tuning" in sys.argv else "report"
    judged = [trial for seed in seeds for trial in trials(seed, part, with_odd=True)]
    show_all(judged, judged if part == "tune" else list(trials(seeds[0], "tune", with_odd=False)))
