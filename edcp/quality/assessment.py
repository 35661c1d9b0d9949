"""What there is to say of a mask, as the columns of records and summaries."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

REVIEW_BELOW = 0.75


@dataclass(frozen=True)
class Assessment:
    """`regions` has each region's estimated Dice. `alarms` are reasons for a review whatever that is.

    `doubts` says what counts most against each region that was found.
    """

    regions: dict[str, float]
    entropy: float = math.nan
    alarms: Sequence[str] = ()
    doubts: dict[str, str] = field(default_factory=dict)

    @property
    def quality(self) -> float:
        return fmean(self.regions.values()) if self.regions else math.nan

    @property
    def reasons(self) -> list[str]:
        """An empty mask may be a healthy scan's, so only an alarm marks it."""
        if self.alarms or not self.doubts or self.quality >= REVIEW_BELOW:
            return list(self.alarms)
        worst = min(self.regions, key=self.regions.__getitem__)
        return [f"low quality: {self.doubts.get(worst, f'{worst} may have been missed')}"]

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
