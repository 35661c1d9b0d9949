"""How sure a difference in Dice is."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize, special

ALPHA = 0.05
LEAST_P = 1e-30
ROUNDING = 1e-9


class Difference(NamedTuple):
    """A mean, its 95% interval, and the two-sided p-value against no difference."""

    mean: float
    low: float = math.nan
    high: float = math.nan
    p: float = math.nan


class Variance(NamedTuple):
    """Of a mean, with its degrees of freedom."""

    value: float
    freedom: int


def difference(pairs: pd.DataFrame) -> Difference:
    """The mean `gain` of paired cases, in which each `source`, `training_seed` and `run` weighs the same.

    Other patients and other training seeds would each move it. Their two variances rest on very different counts, so
    each gets its own t quantile (Banerjee's interval). With one seed this is the paired t-test, clustered by patient.
    """
    network = [pairs["source"], pairs["training_seed"]]
    weights = 1 / pairs.groupby("run")["gain"].transform("size")
    weights /= weights.groupby(network, observed=True).transform("sum")
    by_network = (weights * pairs["gain"]).groupby(network, observed=True)
    networks = by_network.sum()
    mean = float(networks.mean())
    pulls = weights * (pairs["gain"] - by_network.transform("sum")) / len(networks)
    variances = [over_patients(pulls.groupby(pairs["patient"], observed=True).sum()), over_networks(networks)]
    if not variances[0].freedom:
        return Difference(mean)

    def reach(alpha: float) -> float:
        return math.sqrt(sum(special.stdtrit(count, alpha / 2) ** 2 * value for value, count in variances if count))

    if abs(mean) < ROUNDING:
        p = 1.0
    elif abs(mean) > reach(LEAST_P):
        p = LEAST_P
    else:
        p = math.exp(optimize.brentq(lambda log: reach(math.exp(log)) - abs(mean), math.log(LEAST_P), 0))
    return Difference(mean, mean - reach(ALPHA), mean + reach(ALPHA), p)


def over_patients(pulls: pd.Series) -> Variance:
    """A patient counts once, with the pull on the mean of all their slices, sequences, runs and networks."""
    count = len(pulls)
    return Variance(float((pulls**2).sum() * count / max(count - 1, 1)), count - 1)


def over_networks(networks: pd.Series) -> Variance:
    """The sources are given, so only the spread among each one's own networks counts."""
    by_source = networks.groupby("source", observed=True)
    freedom = len(networks) - by_source.ngroups
    squares = ((networks - by_source.transform("mean")) ** 2).sum()
    return Variance(float(squares / max(freedom, 1) / len(networks)), freedom)


def holm(p: pd.Series) -> np.ndarray:
    """P-values corrected for being many, by Holm's steps. NaN is no test."""
    values = np.array(p, dtype=float)
    order = np.argsort(values)[: np.isfinite(values).sum()]
    values[order] = np.maximum.accumulate(values[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return values
