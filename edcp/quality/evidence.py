"""From a case's tally, and the model's profile if it has one, to an assessment."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from edcp.quality.assessment import BAR, ROUGH_BAR, Assessment
from edcp.quality.estimate import FITTED, Finding, Weights, finding
from edcp.quality.profile import Profile
from edcp.quality.scene import Scene
from edcp.quality.tally import Totals

LOOK_TOLERANCE, LOOK_POOLING = 0.1, 0.3
# The mean squared z-score of a scan's look. Few good masks are of a scan above it.
FOREIGN = 6
# A network that never saw a scan without the lesion is as likely to have missed it as to be right.
UNTAUGHT_ABSENCE = 0.5


class Evidence:
    """`findings` has the regions that are not empty. Those that have no `names` are numbered from 1."""

    def __init__(self, totals: Totals, names: Sequence[str], profile: Profile | None) -> None:
        count, scene = len(totals.masks), Scene(totals.images)
        self.names = names = names if len(names) == count else [str(index + 1) for index in range(count)]
        usuals = profile.regions if profile and len(profile.regions) == count else [None] * count
        novelty = _novelty(scene, profile) if profile else {}
        self._is_blank, self._is_foreign = scene.is_blank, bool(novelty) and fmean(novelty.values()) > FOREIGN
        self._entropy = totals.entropy
        self.findings: dict[str, Finding] = {}
        self._missing, self._bar = [], BAR if any(usuals) else ROUGH_BAR
        self._absences = dict.fromkeys(names, 0.0)
        regions = zip(names, totals.masks, totals.sureness, totals.peaks, usuals, strict=True)
        for name, mask, sureness, peak, usual in regions:
            if sureness or peak > 0.5:
                self.findings[name] = finding(mask, sureness or peak, scene, usual, novelty.get("tones"))
            elif usual and usual.is_expected:
                self._missing.append(name)
            else:
                self._absences[name] = (1 - 2 * peak) * (UNTAUGHT_ABSENCE if usual and usual.share == 1 else 1)

    def assessment(self, weights: Weights = FITTED) -> Assessment:
        found = {name: 0.0 if self._is_blank else each.dice(weights) for name, each in self.findings.items()}
        # An absence is trusted no more than what was found beside it.
        trust = fmean(found.values()) if found else float(not (self._is_blank or self._is_foreign))
        absent = {name: trust * quality for name, quality in self._absences.items()}
        doubts = {name: each.doubt(name, weights) for name, each in self.findings.items()}
        return Assessment(absent | found, self._entropy, tuple(self._alarms()), doubts, self._bar)

    def _alarms(self) -> Iterator[str]:
        if self._is_blank:
            yield "the scan is blank, or only noise"
            return
        if self._is_foreign:
            yield "the scan is unlike the training scans"
        if self._missing:
            yield f"not found, though every training scan had it: {', '.join(self._missing)}"


def _novelty(scene: Scene, profile: Profile) -> dict[str, float]:
    return {
        name: float(profile.look[name].squared_scores(values, LOOK_TOLERANCE, LOOK_POOLING).mean())
        for name, values in scene.look().items()
    }
