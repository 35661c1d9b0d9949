"""What a folder's masks add to their assessments: the check of the optic disc, and calibration by references."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from edcp.quality.assessment import Assessment
from edcp.quality.calibration import calibrate
from edcp.segmenting.ledger import Entry, Ledger
from edcp.segmenting.measures import RATIO

CALIBRATED = "calibrated_on"


def with_disc_check(assessment: Assessment, sizes: Mapping[str, Any]) -> Assessment:
    """The ratio is left out where what the network marked is no disc."""
    if sizes.get(RATIO, 0) is not None:
        return assessment
    return replace(assessment, alarms=(*assessment.alarms, "no optic disc was recognised"))


def recalibrate(ledger: Ledger, made_by: str) -> None:
    """Correct the quality of all masks of one model and method by those that were scored. It starts anew each time."""
    ledger.revise(lambda: _corrected([entry for entry in ledger if entry.made_by == made_by and entry.assessment]))


def _corrected(entries: list[Entry]) -> Iterator[Entry]:
    scored = [(Assessment(**entry.assessment), entry.row) for entry in entries if entry.scored_against]
    dice = [[row[f"{name}_dice"] for name in assessment.regions] for assessment, row in scored]
    calibration = calibrate([assessment for assessment, _ in scored], dice)
    note = {CALIBRATED: len(scored)} if calibration.corrections else {}
    for entry in entries:
        if entry.row.pop(CALIBRATED, None) or note:
            yield replace(entry, row=entry.row | calibration(Assessment(**entry.assessment)).notes | note)
