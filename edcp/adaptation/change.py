"""Noticing that a stream has moved to another domain."""

import torch
from torch import Tensor

from edcp.adaptation.method import State

WINDOW = 48  # signatures kept
RECENT = 4  # cases that must agree
FEWEST_EARLIER = 3
RIDGE = 0.03


def start_watching() -> State:
    return {"signatures": torch.zeros(0, 0), "in domain": torch.tensor(0), "new domain": torch.tensor(False)}


def watch(state: State, signature: Tensor, threshold: float) -> State:
    """Add a case's signature, and mark a new domain if the recent cases all depart from the earlier ones alike."""
    signatures = torch.cat([state["signatures"].view(-1, len(signature)), signature[None]])[-WINDOW:]
    in_domain = min(int(state["in domain"]) + 1, WINDOW)
    changed = in_domain >= FEWEST_EARLIER + RECENT and agreement(signatures, in_domain) > threshold
    # The oldest of the recent cases may still be from before the change.
    in_domain = RECENT // 2 if changed else in_domain
    return state | {"signatures": signatures, "in domain": torch.tensor(in_domain), "new domain": torch.tensor(changed)}


def agreement(signatures: Tensor, in_domain: int) -> float:
    """The mean cosine between the recent cases' departures from their domain's mean, less what chance gives.

    Patients differ from each other as much as cameras do, but along other directions. Steps from one case to the
    next show the patients' directions, and the cosine is taken with those damped (by the Woodbury identity).
    """
    earlier, recent = signatures.double().split([len(signatures) - RECENT, RECENT])
    reference, steps = earlier[RECENT - in_domain :], earlier.diff(dim=0)
    departures, gram = recent - reference.mean(0), steps @ steps.T
    gram.diagonal().add_(RIDGE * gram.diagonal().mean() + 1e-9)
    along_steps = steps @ departures.T
    products = departures @ departures.T - along_steps.T @ torch.linalg.solve_ex(gram, along_steps).result
    lengths = products.diagonal().clamp(min=1e-9).sqrt()
    cosines = products / torch.outer(lengths, lengths)
    return float(cosines.sum() - cosines.trace()) / (RECENT * (RECENT - 1)) - 1 / (len(reference) + 1)
