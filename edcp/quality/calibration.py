"""Correcting the estimates by a few labelled cases."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy  # loads its parts on first use

from edcp.errors import InputError
from edcp.quality.assessment import BAR, Assessment

FEWEST_CASES = 5
# How firmly the shift and the stretch are held at 0, where the estimates stay as they are.
RESTRAINT = np.array([0.05, 0.3])


@dataclass(frozen=True)
class Calibration:
    """For each region, a shift of its estimates' log odds and the log of a stretch. It never reorders them."""

    corrections: dict[str, tuple[float, float]]

    def __call__(self, assessment: Assessment) -> Assessment:
        """Only regions that were found are corrected: an absence is judged by other signs."""
        corrected = {
            name: float(_corrected(np.array(assessment.regions[name]), *self.corrections[name]))
            for name in self.corrections.keys() & assessment.doubts.keys()
        }
        return replace(assessment, regions=assessment.regions | corrected, bar=BAR if corrected else assessment.bar)


def calibrate(assessments: Sequence[Assessment], dice: Sequence[Sequence[float]]) -> Calibration:
    """From each labelled case's `adapter.assessment`, and its true Dice for each region, from 0 to 1.

    A region that was found in fewer than five of them stays as it is.
    """
    names = list(assessments[0].regions) if assessments else []
    if [len(each) for each in dice] != [len(names)] * len(assessments) or not all(0 <= d <= 1 for d in np.ravel(dice)):
        raise InputError(f"calibration needs a Dice from 0 to 1 for each case and each region: {', '.join(names)}")
    corrections = {}
    for name, truths in zip(names, zip(*dice, strict=True), strict=True):
        pairs = [
            (each.regions[name], truth)
            for each, truth in zip(assessments, truths, strict=True)
            if name in each.doubts and 0 < each.regions[name] < 1
        ]
        if len(pairs) >= FEWEST_CASES:
            corrections[name] = _fitted(*np.array(pairs, dtype=float).T)
    return Calibration(corrections)


def _fitted(estimates: np.ndarray, truths: np.ndarray) -> tuple[float, float]:
    def loss(correction: np.ndarray) -> float:
        corrected = _corrected(estimates, *correction).clip(1e-9, 1 - 1e-9)
        misfit = -(truths @ np.log(corrected) + (1 - truths) @ np.log1p(-corrected))
        return float(misfit + RESTRAINT @ correction**2)

    shift, stretch = scipy.optimize.minimize(loss, np.zeros(2), method="L-BFGS-B", bounds=[(-9, 9), (-3, 3)]).x
    return float(shift), float(stretch)


def _corrected(estimates: np.ndarray, shift: float, stretch: float) -> np.ndarray:
    return scipy.special.expit(shift + math.exp(stretch) * scipy.special.logit(estimates))
