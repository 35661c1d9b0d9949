"""What edcp-plus remembers of the cases that it studied: how each looked, and what suited it. It keeps no image."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from edcp.adaptation.method import State

MOST_CASES = 96
NEIGHBOURS = 3
REACH = 3.5  # in radii: how far what was taught on a case carries
ROUGHNESS_WEIGHT, DOUBT_WEIGHT = 0.3, 0.2
# Each study widens the radius by this share, and that fades with each case: studies come in bursts, and stay rare.
WIDENING, FADING = 0.25, 0.98


class Advice(NamedTuple):
    """The means over similar cases of each correction's merit, and of how much their masks were changed."""

    merits: Tensor
    change: float


def look_of(sample: Tensor, levels: Tensor, sureness: Tensor) -> Tensor:
    """Where the intensities lie in their range, how rough the image is at two scales, and how sure the model is."""
    span = (levels[-1] - levels[0]).clamp(min=1e-6)
    planes = sample.reshape(len(sample), -1, *sample.shape[-2:])
    scales = planes, avg_pool2d(planes, 4, ceil_mode=True)
    steps = torch.stack([each.diff(dim=-1).abs().mean() + each.diff(dim=-2).abs().mean() for each in scales])
    roughness = (steps.nan_to_num() / span.mean() + 1e-3).log()  # a tiny image has no steps at the coarse scale
    tones = ((levels[1:-1] - levels[0]) / span).flatten() / len(span) ** 0.5
    return torch.cat([tones, ROUGHNESS_WEIGHT * roughness, DOUBT_WEIGHT * (1.02 - sureness[None]).log()]).cpu()


def start_memory() -> State:
    return {
        "looks": torch.zeros(0),
        "merits": torch.zeros(0),
        "changes": torch.zeros(0),
        "students": torch.zeros(0),
        "widening": torch.zeros(()),
    }


def advice(state: State, look: Tensor, radius: float) -> Advice | None:
    """None unless enough studied cases look like this one."""
    if len(state["looks"]) < NEIGHBOURS:
        return None
    distances, nearest = (state["looks"] - look).norm(dim=1).topk(NEIGHBOURS, largest=False)
    if distances[-1] > radius * (1 + state["widening"]):
        return None
    return Advice(state["merits"][nearest].mean(0), float(state["changes"][nearest].mean()))


def student_for(state: State, look: Tensor, radius: float) -> Tensor | None:
    """The latest weights among the nearest studied cases, so that each domain goes on from its own."""
    if not state["students"].numel():
        return None
    distances, nearest = (state["looks"] - look).norm(dim=1).topk(min(NEIGHBOURS, len(state["looks"])), largest=False)
    within = nearest[distances <= REACH * radius]
    return state["students"][within.max()] if len(within) else None


def faded(state: State) -> State:
    return state | {"widening": state["widening"] * FADING}


def remembered(state: State, look: Tensor, merits: Tensor, change: Tensor) -> State:
    rows = {"looks": look, "merits": merits, "changes": change, "students": state.get("learned", look[:0])}
    added = {name: torch.cat([state[name], row.cpu()[None]])[-MOST_CASES:] for name, row in rows.items()}
    return state | added | {"widening": state["widening"] + WIDENING}
