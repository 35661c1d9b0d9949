"""What is computed from cases beyond their means: an interval for a gain, and how well changes are noticed."""

from typing import NamedTuple

import numpy as np
import pandas as pd

RESAMPLES = 2000
WINDOW = 5


def gain_interval(ours: pd.DataFrame, unadapted: pd.DataFrame) -> tuple[float, float]:
    """The 95% bootstrap interval of the mean over sources of the gain in Dice, on the streams that both ran.

    Patients are resampled whole: one draw serves both methods and all of a patient's cases, sources and runs.
    """
    keys = ["order", "stream", "position"]
    pairs = ours[[*keys, "patient", "source", "dice"]].merge(unadapted[[*keys, "dice"]], on=keys, suffixes=("", "_0"))
    gains = (pairs["dice"] - pairs["dice_0"]).groupby([pairs["patient"], pairs["source"]], observed=True)
    sums, counts = gains.sum().unstack(fill_value=0).to_numpy(), gains.size().unstack(fill_value=0).to_numpy()
    patients = len(sums)
    if patients < 2:
        return np.nan, np.nan
    generator = np.random.default_rng(0)
    draws = (np.bincount(generator.integers(patients, size=patients), minlength=patients) for _ in range(RESAMPLES))
    totals = np.hstack([sums, counts]).astype(float)
    drawn_sums, drawn_counts = np.hsplit(np.array([draw @ totals for draw in draws]), 2)
    # With few patients, a draw can leave some source without a case.
    means = np.nanmean(drawn_sums / np.where(drawn_counts > 0, drawn_counts, np.nan), axis=1)
    low, high = np.percentile(means, [2.5, 97.5])
    return float(low), float(high)


class Detection(NamedTuple):
    changes: int
    noticed: int
    false_alarms: int


def detection(cases: pd.DataFrame) -> Detection:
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
