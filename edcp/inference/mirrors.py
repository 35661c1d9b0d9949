"""The mean over an image's mirror images, and leaving out those that would only confirm the background."""

import itertools
import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

Predict = Callable[[Tensor], Tensor]
LEAD = 6.0  # in logits: what one mirror of many must give the background, which is odds of 400 to 1
LEAST_SAY = 0.05  # a window with a smaller share of a voxel's blend leaves that voxel to its neighbours


def mirrored(
    predict: Predict, axes: Sequence[int], images: Tensor, say: Tensor | None = None, *, settle: str | None = None
) -> Tensor:
    """The mean of the logits over every choice of `axes` to mirror.

    If `settle` names the activation, an image gets no more mirrors once all of it is far from being anything but
    background. `say` (N, *size) is the share that each image has in a blend of windows.
    """
    choices, mean = _choices(axes), predict(images)
    unsettled = list(range(len(images)))
    for done, chosen in enumerate(choices[1:], 1):
        if settle and done.bit_count() == 1:
            # The standard error of a mean of `done` draws from all mirrors, with none put back.
            lead = LEAD * math.sqrt(1 / done - 1 / len(choices))
            doubts = (_in_doubt(mean[at], settle, lead, None if say is None else say[at]) for at in unsettled)
            unsettled = list(itertools.compress(unsettled, doubts))
        if not unsettled:
            break
        for at, logits in zip(unsettled, predict(images[unsettled].flip(chosen)).flip(chosen), strict=True):
            mean[at].lerp_(logits, 1 / (done + 1))
    return mean


def _in_doubt(logits: Tensor, activation: str, lead: float, say: Tensor | None) -> bool:
    rival = logits[1:].amax(0) - logits[0] if activation == "softmax" else logits.amax(0)
    return bool(torch.any(rival > -lead if say is None else (rival > -lead) & (say >= LEAST_SAY)))


def _choices(axes: Sequence[int]) -> list[list[int]]:
    """Each is followed by its opposite, so that an even count leans to neither side of any axis."""
    every = [axis + 2 for axis in axes]
    half = [list(some) for count in range(len(every)) for some in itertools.combinations(every[1:], count)]
    return [each for some in half for each in (some, [axis for axis in every if axis not in some])]
