"""A region's Dice from a few signs. docs/quality.md describes them, and benchmarks/quality_fit.py fits the weights."""

import math
from typing import NamedTuple

import numpy as np

from edcp.quality.form import TRAITS, Form
from edcp.quality.profile import Region
from edcp.quality.scene import Scene

FORM_TOLERANCE = 0.3
LEAST_WANDERING = 0.07  # an organ's; one that keeps its place better was centred by its labels, and is no easier


class Weights(NamedTuple):
    """The log odds of the Dice are `base`, plus for each known sign its weight times its excess over the typical."""

    base: float
    weight: dict[str, float]
    typical: dict[str, float]


FITTED = Weights(
    base=0.38,
    weight={"sureness": 0.79, "fragility": -0.41, "oddness": -1.21, "wandering": -0.79, "tones": -0.05},
    typical={"sureness": 2.18, "fragility": -2.11, "oddness": 0.59, "wandering": -2.25, "tones": 0.72},
)


class Finding(NamedTuple):
    """The signs of a region that was found, and its most unusual trait."""

    signs: dict[str, float]
    oddest: str = ""

    def dice(self, weights: Weights) -> float:
        return 1 / (1 + math.exp(-weights.base - sum(self._effects(weights).values())))

    def doubt(self, name: str, weights: Weights) -> str:
        """In words, the sign of this mask that counts most against it."""
        words = {
            "sureness": f"the network is unsure of {name}",
            "fragility": f"{name} is small, thin or ragged",
            "oddness": f"{name} has an unusual {self.oddest}",
        }
        effects = self._effects(weights)
        return words[min((sign for sign in words if sign in effects), key=effects.__getitem__)]

    def _effects(self, weights: Weights) -> dict[str, float]:
        return {sign: weights.weight[sign] * (value - weights.typical[sign]) for sign, value in self.signs.items()}


def finding(mask: np.ndarray, sureness: float, scene: Scene, usual: Region | None, tones: float | None) -> Finding:
    """`tones` is how unusual the scan's tones are. A speck that the coarse grid missed has an empty `mask`."""
    form = Form(mask) if mask.any() else None
    signs = {"sureness": log_odds(sureness, 0.005), "fragility": math.log((form.fragility() if form else 1) + 0.005)}
    if tones is not None:
        signs["tones"] = math.log1p(tones)
    if usual:
        signs["wandering"] = math.log(max(math.hypot(*usual.wandering), LEAST_WANDERING))
    if not (usual and form):
        return Finding(signs)
    scores = usual.squared_scores(form.traits(scene), FORM_TOLERANCE)
    return Finding(signs | {"oddness": math.log1p(scores.mean())}, TRAITS[scores.argmax()])


def log_odds(share: float, margin: float) -> float:
    """The margin keeps 0 and 1 finite."""
    return math.log((share + margin) / (1 - share + margin))
