"""Fit the weights of edcp/quality/estimate.py to the tuning cases of a finished `wide` run, and print them.

Run it in that project: python benchmarks/quality_fit.py SEED...
"""

import sys

import numpy as np
import pandas as pd
from quality_trials import trials

from edcp.process import tune_process
from edcp.quality.estimate import FITTED, Weights, log_odds

SIGNS = list(FITTED.weight)
RANKING = 2  # the weight of the errors within one network's masks, beside those of the level


def fitted(tuning):
    """Least squares on the log odds of each region's Dice, with each task weighing the same."""
    regions = pd.DataFrame(
        {"data": trial.data, "group": (*trial[:4], name), "odds": log_odds(dice, 0.03), **finding.signs}
        for trial in tuning
        for name, dice in zip(trial.evidence.names, trial.dice, strict=True)
        if trial.scan == "usual" and (finding := trial.evidence.findings.get(name))
    ).dropna()
    weight = 1 / regions.groupby("data")["odds"].transform("size").to_numpy()
    typical = regions[SIGNS].apply(np.average, weights=weight)
    level = (regions[SIGNS] - typical).assign(base=1, odds=regions["odds"])
    within = level - level.groupby(regions["group"]).transform("mean")
    spread = (within["odds"] ** 2).groupby(regions["group"]).transform("mean") + 0.1
    rows = pd.concat([level.mul(weight**0.5, axis=0), within.mul((RANKING * weight / spread) ** 0.5, axis=0)])
    *slopes, base = np.linalg.lstsq(rows[[*SIGNS, "base"]], rows["odds"])[0].round(2).tolist()
    return Weights(base, dict(zip(SIGNS, slopes, strict=True)), typical.round(2).to_dict())


if __name__ == "__main__":
    tune_process()
    print(fitted([trial for seed in sys.argv[1:] for trial in trials(int(seed), "tune", with_odd=False)]))
