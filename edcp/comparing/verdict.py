"""From each patient's gain in Dice under each method, to intervals and a choice."""

from typing import Literal, NamedTuple

import numpy as np

ERROR_RATE = 0.05
FEWEST_PATIENTS, MOST_TO_LABEL = 8, 1000
DRAWS, DRAWS_AT_ONCE = 10_000, 1000
# In Dice from 0 to 1: a loss that harms a case, a gain that is worth adapting for, and one that must not be missed.
HARM, WORTH, LARGE = 0.1, 0.01, 0.02


class Gains(NamedTuple):
    """For each method. All the intervals hold together, so they hold for whichever method is then chosen."""

    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray


class Verdict(NamedTuple):
    """`method` is the place of the one to adapt with."""

    kind: Literal["adapt", "do not adapt", "too few"]
    method: int | None = None


def gains_of(by_patient: np.ndarray) -> Gains:
    """`by_patient` is (patients, methods). Intervals are from a Bayesian bootstrap, with Bonferroni's correction.

    Gains are skewed: a method may win a little on most patients and lose much on a few, whom a small sample lacks.
    So each end counts one more patient, who lies `HARM` beyond both zero and the last one on its side.
    """
    (count, methods), mean = by_patient.shape, by_patient.mean(axis=0)
    if count < FEWEST_PATIENTS:
        return Gains(mean, mean * np.nan, mean * np.nan)
    # Sorted, so that the order of the patients does not matter; an upper end is the lower one of the losses.
    ordered = np.sort(np.hstack([by_patient, -by_patient]), axis=0)
    widened, random = np.vstack([ordered[0].clip(max=0) - HARM, ordered]), np.random.default_rng(0)
    means = [random.dirichlet(np.ones(count + 1), DRAWS_AT_ONCE) @ widened for _ in range(DRAWS // DRAWS_AT_ONCE)]
    ends = np.quantile(np.vstack(means), ERROR_RATE / 2 / methods, axis=0)
    return Gains(mean, ends[:methods], -ends[methods:])


def verdict_of(gains: Gains) -> Verdict:
    if (helping := (gains.low > 0) & (gains.mean >= WORTH)).any():
        return Verdict("adapt", int(np.where(helping, gains.mean, -1).argmax()))
    return Verdict("do not adapt" if (gains.high < LARGE).all() else "too few")


def patients_needed(by_patient: np.ndarray) -> int | None:
    """Roughly how many would give a verdict, if the others were like these."""
    for times in (2, 3, 5, 10):
        more = np.tile(by_patient, (times, 1))
        if len(more) <= MOST_TO_LABEL and verdict_of(gains_of(more)).kind != "too few":
            return len(more)
    return None
