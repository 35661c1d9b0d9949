"""An adapter's judge of its last mask."""

from collections.abc import Sequence
from dataclasses import dataclass

from edcp.quality.assessment import Assessment, unassessed
from edcp.quality.evidence import Evidence
from edcp.quality.profile import Profile
from edcp.quality.tally import Tally


@dataclass
class Assessor:
    """The work is put off until someone asks. `case` is any object that stands for the case that was tallied."""

    names: Sequence[str]
    profile: Profile | None
    _case: object = None
    _kept: Tally | Assessment | None = None

    def keep(self, case: object, tally: Tally) -> None:
        self._case, self._kept = case, tally

    def assessment(self, case: object) -> Assessment:
        if self._kept is None or case is not self._case:
            return unassessed(self.names)
        if isinstance(self._kept, Tally):
            self._kept = Evidence(self._kept.totals(), self.names, self.profile).assessment()
        return self._kept
