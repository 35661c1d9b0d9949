"""What there is to say of a mask, as the columns of records and summaries."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from edcp.quality.tally import Tally

REVIEW_BELOW = 0.8


@dataclass(frozen=True)
class Assessment:
    """`regions` has each region's estimated Dice, and `reasons` why the mask should be looked at."""

    regions: dict[str, float]
    entropy: float = math.nan
    reasons: tuple[str, ...] = ()

    @property
    def quality(self) -> float:
        return sum(self.regions.values()) / len(self.regions) if self.regions else math.nan

    @property
    def notes(self) -> dict[str, float | bool | str]:
        return {
            "quality": self.quality,
            **{f"quality_{name}": quality for name, quality in self.regions.items()},
            "review": bool(self.reasons),
            "review_reason": "; ".join(self.reasons),
            "entropy": self.entropy,
        }


def unassessed(regions: Sequence[str]) -> Assessment:
    return Assessment(dict.fromkeys(regions, math.nan))


def assessed(tally: Tally, names: Sequence[str]) -> Assessment:
    """Regions that have no `names` are numbered from 1."""
    marked, likely, both, entropy, pixels = tally.sums
    sureness = ((2 * both + 1) / (marked + likely + 1)).tolist()
    names = names if len(names) == len(sureness) else [str(index + 1) for index in range(len(sureness))]
    regions = dict(zip(names, sureness, strict=True))
    reasons = tuple(f"the network is unsure of {name}" for name, value in regions.items() if value < REVIEW_BELOW)
    return Assessment(regions, float((entropy / pixels).mean()), reasons)
