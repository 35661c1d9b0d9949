"""What there is to say of a mask, as the columns of records and summaries."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

# Of the quality. With no profile or calibration, the estimates of organs run low.
BAR, ROUGH_BAR = 0.72, 0.6


@dataclass(frozen=True)
class Assessment:
    """`regions` has each region's estimated Dice. `alarms` are reasons for a review whatever that is.

    `doubts` says what counts most against each region that was found. A quality under `bar` is marked.
    """

    regions: dict[str, float]
    entropy: float = math.nan
    alarms: Sequence[str] = ()
    doubts: dict[str, str] = field(default_factory=dict)
    bar: float = BAR

    @property
    def quality(self) -> float:
        return fmean(self.regions.values()) if self.regions else math.nan

    @property
    def reasons(self) -> list[str]:
        """An empty mask may be a healthy scan's, so only an alarm marks it."""
        if self.alarms or not self.doubts or self.quality >= self.bar:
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
