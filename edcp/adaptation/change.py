"""Noticing that a stream has moved to another domain.

All is worked out from the distances between signatures. Those matrices are too small to wake a thread pool, which
would take longer than a GPU needs for the whole image.
"""

import numpy as np
import torch
from torch import Tensor

from edcp.adaptation.method import State

WINDOW = 48  # signatures kept
RECENT = 4  # cases that must agree
FEWEST_EARLIER = 3
RIDGE = 0.03


def start_watching() -> State:
    return {
        "signatures": torch.zeros(0, 0),
        "distances": torch.zeros(0, 0, dtype=torch.float64),
        "in domain": torch.tensor(0),
        "new domain": torch.tensor(False),
    }


def watch(state: State, signature: Tensor, threshold: float) -> State:
    """Add a case's signature, and mark a new domain if the recent cases all depart from the earlier ones alike."""
    kept = state["signatures"].numpy().reshape(-1, len(signature))[1 - WINDOW :]
    signatures = np.vstack([kept, signature.numpy()])
    distances = np.zeros((len(signatures), len(signatures)))
    distances[:-1, :-1] = state["distances"].numpy()[1 - WINDOW :, 1 - WINDOW :]
    distances[-1] = distances[:, -1] = np.square(signatures - signatures[-1]).sum(1)
    in_domain = min(int(state["in domain"]) + 1, WINDOW)
    changed = in_domain >= FEWEST_EARLIER + RECENT and agreement(distances, in_domain) > threshold
    return state | {
        "signatures": torch.from_numpy(signatures),
        "distances": torch.from_numpy(distances),
        # The oldest of the recent cases may still be from before the change.
        "in domain": torch.tensor(RECENT // 2 if changed else in_domain),
        "new domain": torch.tensor(changed),
    }


def agreement(distances: np.ndarray, in_domain: int) -> float:
    """The mean cosine between the recent cases' departures from their domain's mean, less what chance gives.

    Patients differ from each other as much as cameras do, but along other directions. Steps from one case to the
    next show the patients' directions, and the cosine is taken with those damped (by the Woodbury identity).
    """
    cases = np.eye(len(distances))
    reference = cases[-in_domain:-RECENT]
    differences = np.vstack([cases[-RECENT:] - reference.mean(0), np.diff(cases[:-RECENT], axis=0)])
    products = differences @ distances @ differences.T / -2
    departures, across, steps = products[:RECENT, :RECENT], products[RECENT:, :RECENT], products[RECENT:, RECENT:]
    ridge = (RIDGE * steps.diagonal().mean() + 1e-9) * np.eye(len(steps))
    damped = departures - across.T @ np.linalg.solve(steps + ridge, across)
    lengths = np.sqrt(damped.diagonal().clip(min=1e-9))
    cosines = damped / np.outer(lengths, lengths)
    return float(cosines.sum() - cosines.trace()) / (RECENT * (RECENT - 1)) - 1 / (len(reference) + 1)
