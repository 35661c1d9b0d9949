"""The corrections that edcp-plus tries: a change of tone, a zoom, and for BatchNorm the case's own statistics."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from torch import Tensor

from edcp.adaptation.layers import Layer, Use
from edcp.adaptation.statistics import Mixed, Noting
from edcp.methods.parts.tones import equalised, with_gamma
from edcp.methods.parts.warps import warped

TONES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "equalised": equalised,
    "brighter": partial(with_gamma, gamma=0.6),
    "darker": partial(with_gamma, gamma=1.6),
}
# The share of the case's own statistics in the first layer and in the last.
SHARES = {"some": (0.25, 0.25), "half": (0.5, 0.5), "early": (1.0, 0.0), "all": (1.0, 1.0)}


class Sloping(Mixed):
    """The share of the case's statistics runs evenly from `first` in the first layer towards `last`."""

    def __init__(self, first: float, last: float, layers: int) -> None:
        super().__init__(first)
        self.first, self.slope = first, (last - first) / layers

    def __call__(self, layer: Layer, x: Tensor) -> Use:
        self.share = self.first + self.slope * layer.depth
        return super().__call__(layer, x)


class Correction(NamedTuple):
    statistics: str = ""
    tone: str = ""
    zoom: float = 1.0
    mirrored: tuple[int, ...] = ()

    def __str__(self) -> str:
        parts = [self.statistics and f"{self.statistics} statistics", self.tone, f"zoom {self.zoom}" * (self.zoom != 1)]
        return " and ".join(filter(None, parts)) or "uncorrected"

    def applied(self, images: Tensor, levels: Tensor) -> Tensor:
        images = TONES[self.tone](images, levels) if self.tone else images
        return self.flipped(warped(images, self.zoom) if self.zoom != 1 else images)

    def flipped(self, maps: Tensor) -> Tensor:
        return maps.flip(self.mirrored) if self.mirrored else maps

    def rule(self, layers: int) -> Noting:
        return Sloping(*SHARES[self.statistics], layers)


CORRECTIONS = (
    Correction(),
    Correction("some"),
    Correction("early"),
    Correction("all"),
    Correction("all", "equalised"),
    Correction("early", "brighter"),
    Correction("early", "darker"),
    Correction("half", zoom=1.2),
    Correction("half", zoom=1.45),
    Correction("half", "equalised", 1.2),
)


def corrections(statistics: bool, tones: bool, zooms: bool, mirrors: list[int]) -> dict[str, Correction]:
    """Those that are left with only these kinds of change. The first changes nothing.

    They take each choice of the axes `mirrors` in turn: their errors then differ more, at no cost.
    """
    kept = (
        Correction(each.statistics * statistics, each.tone * tones, each.zoom if zooms else 1.0) for each in CORRECTIONS
    )
    return {
        str(each): each._replace(mirrored=tuple(axis for bit, axis in enumerate(mirrors) if number >> bit & 1))
        for number, each in enumerate(dict.fromkeys(kept))
    }
