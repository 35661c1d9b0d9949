"""Predicting a large case by sliding windows."""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import reduce

import torch
from torch import Tensor
from torch.nn.functional import pad

from edcp.adaptation.parts import Parts, at_once
from edcp.tasks import Windows

Place = tuple[slice, ...]
SIGMA = 1 / 8  # of a window's side
# Of a window's weights. MONAI's: where only one window's corner reaches, it still counts.
LEAST_WEIGHT = {"stride": 1e-3, "even": 0.0}


def windows_of(images: Tensor, windows: Windows | None) -> Parts:
    """Every window of every image, as views."""
    if windows is None:
        return images
    filled, _ = _filled(images, windows.size)
    return [image[:, *place] for place in _places(filled.shape[2:], windows) for image in filled]


def in_windows(predict: Callable[[Tensor, Tensor], Tensor], images: Tensor, windows: Windows) -> Tensor:
    """The weighted mean of the windows' logits. With each batch, `predict` is told its share of that mean."""
    filled, inside = _filled(images, windows.size)
    places, weight = _places(filled.shape[2:], windows), _weight(windows).to(images.device)
    weights = weight.new_zeros(filled.shape[2:])
    for place in places:
        weights[place] += weight
    spots: list[tuple[int | slice, ...]] = [
        (index, slice(None), *place) for place in places for index in range(len(filled))
    ]
    count = at_once(weight[None, None])
    for start in range(0, len(spots), count):
        batch = spots[start : start + count]
        say = torch.stack([weight / weights[spot[2:]] for spot in batch])
        logits = predict(torch.stack([filled[spot] for spot in batch]), say)
        if start == 0:
            total = logits.new_zeros(len(filled), logits.shape[1], *filled.shape[2:])
        for spot, each in zip(batch, logits, strict=True):
            total[spot].addcmul_(each, weight)
    return total.div_(weights)[:, :, *inside]


def _filled(images: Tensor, size: Sequence[int]) -> tuple[Tensor, Place]:
    """The images amid enough zeros to fill a window, and where they lie in that."""
    lacking = [max(side - length, 0) for side, length in zip(size, images.shape[2:], strict=True)]
    inside = tuple(slice(gap // 2, gap // 2 + length) for gap, length in zip(lacking, images.shape[2:], strict=True))
    margins = [margin for gap in reversed(lacking) for margin in (gap // 2, gap - gap // 2)]
    return pad(images, margins) if any(lacking) else images, inside


def _places(size: Sequence[int], windows: Windows) -> list[Place]:
    def along(length: int, side: int) -> list[slice]:
        room, step = length - side, side * (1 - windows.overlap)
        if windows.placing == "even":
            steps = math.ceil(room / step)
            starts = [round(room / max(steps, 1) * index) for index in range(steps + 1)]
        else:
            starts = [*range(0, room, max(int(step), 1)), room]
        return [slice(start, start + side) for start in starts]

    return list(itertools.product(*map(along, size, windows.size)))


def _weight(windows: Windows) -> Tensor:
    if windows.blend == "constant":
        return torch.ones(windows.size)
    # nnU-Net puts the peak on a pixel, and MONAI between the middle two.
    centres = [side // 2 if windows.placing == "even" else (side - 1) / 2 for side in windows.size]
    bells = [
        (-(((torch.arange(side) - centre) / (SIGMA * side)) ** 2) / 2).exp()
        for side, centre in zip(windows.size, centres, strict=True)
    ]
    return reduce(lambda weight, bell: weight[..., None] * bell, bells).clamp(min=LEAST_WEIGHT[windows.placing])
