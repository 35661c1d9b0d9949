"""Noticing that a stream has moved to another domain.

All is worked out from the distances between signatures. Those matrices are too small to wake a thread pool, which
would take longer than a GPU needs for the whole image.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from edcp.adaptation.layers import Layer
from edcp.adaptation.method import State
from edcp.adaptation.statistics import Noting

SIGNATURE_LAYERS = 7
WINDOW = 48  # signatures kept
FEWEST_EARLIER = 3
RIDGE = 0.01


class Caution(NamedTuple):
    """How many recent cases must agree, and the agreement to expect by chance: more after few earlier cases."""

    recent: int
    chance: float
    least_chance: float

    def by_chance(self, earlier: int) -> float:
        return max(self.chance / (earlier + 1), self.least_chance)


# Pictures come by the dozen, in runs that look alike. A site may send only a handful of volumes.
PICTURES, VOLUMES = Caution(5, 3, 0), Caution(4, 1, 0.15)


def start_watching() -> State:
    return {
        "signatures": torch.zeros(0, 0),
        "distances": torch.zeros(0, 0, dtype=torch.float64),
        "in domain": torch.tensor(0),
        "new domain": torch.tensor(False),
    }


def early_layers(layers: list[Layer]) -> int:
    """Those whose statistics tell how a case looks, more than what it holds. The signature's are among them."""
    return min(SIGNATURE_LAYERS, (len(layers) + 1) // 2)


def signature_layers(layers: list[Layer]) -> int:
    return min(SIGNATURE_LAYERS, max(1, round(len(layers) / 4)))


def watched(state: State, early: Noting, layers: list[Layer], sample: Tensor, threshold: float) -> State:
    """A case's signature is how strongly each early channel responds: this tells cameras and scanners apart."""
    if not early.seen:
        return state
    variances = [variance for layer, (_, variance) in early.seen.items() if layer.depth < signature_layers(layers)]
    signature = (torch.cat(variances) + 1e-5).log().nan_to_num(0, 0, 0).cpu()
    return watch(state, signature, threshold, PICTURES if sample.ndim == 4 and len(sample) == 1 else VOLUMES)


def watch(state: State, signature: Tensor, threshold: float, caution: Caution) -> State:
    """Add a case's signature, and mark a new domain if the recent cases all depart from the earlier ones alike."""
    kept = state["signatures"].numpy().reshape(-1, len(signature))[1 - WINDOW :]
    signatures = np.vstack([kept, signature.numpy()])
    distances = np.zeros((len(signatures), len(signatures)))
    distances[:-1, :-1] = state["distances"].numpy()[1 - WINDOW :, 1 - WINDOW :]
    distances[-1] = distances[:, -1] = np.square(signatures - signatures[-1]).sum(1)
    in_domain = min(int(state["in domain"]) + 1, WINDOW)
    earlier = in_domain - caution.recent
    changed = earlier >= FEWEST_EARLIER and (
        agreement(distances, earlier, caution.recent) > threshold + caution.by_chance(earlier)
    )
    return state | {
        "signatures": torch.from_numpy(signatures),
        "distances": torch.from_numpy(distances),
        # The oldest of the recent cases may still be from before the change.
        "in domain": torch.tensor(caution.recent - 2 if changed else in_domain),
        "new domain": torch.tensor(changed),
    }


def agreement(distances: np.ndarray, earlier: int, recent: int) -> float:
    """The mean cosine between the recent cases' departures from their domain's mean.

    Patients differ from each other as much as cameras do, but along other directions. Steps from one case to the
    next show the patients' directions, and the cosine is taken with those damped (by the Woodbury identity).
    """
    cases = np.eye(len(distances))
    reference = cases[-earlier - recent : -recent]
    differences = np.vstack([cases[-recent:] - reference.mean(0), np.diff(cases[:-recent], axis=0)])
    products = differences @ distances @ differences.T / -2
    departures, across, steps = products[:recent, :recent], products[recent:, :recent], products[recent:, recent:]
    ridge = (RIDGE * steps.diagonal().mean() + 1e-9) * np.eye(len(steps))
    damped = departures - across.T @ np.linalg.solve(steps + ridge, across)
    lengths = np.sqrt(damped.diagonal().clip(min=1e-9))
    cosines = damped / np.outer(lengths, lengths)
    return float(cosines.sum() - cosines.trace()) / (recent * (recent - 1))
