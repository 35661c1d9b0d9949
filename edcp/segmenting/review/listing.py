"""The page's list of cases: their order, their names, and how many pictures each may have."""

import hashlib
import json
import math
from typing import Any, NamedTuple

from edcp.files import file_digest
from edcp.segmenting.folder import OutputFolder
from edcp.segmenting.ledger import Entry

VERSION = 1
# The worst volumes are shown in full, and the others share a number of pictures that a browser opens in seconds.
WORST, FULL_ALLOWANCE, SHARED_PICTURES = 50, 256, 24_000


class Listed(NamedTuple):
    """A decision is tied to `mask`, which changes with the scan or its mask. `card` changes with the reference too.

    `allowance` is how many pictures the card may hold.
    """

    entry: Entry
    stale: str
    mask: str
    card: str
    allowance: int


def listed(folder: OutputFolder, stale: dict[str, str]) -> list[Listed]:
    """Every row of the summary, the worst first."""
    entries = sorted((entry for entry in folder.ledger if entry.row), key=lambda entry: _merit(entry.row))
    cases = []
    for rank, entry in enumerate(entries):
        file = folder.file(entry, "mask")
        is_edited = entry.key in stale and file.is_file()
        mask = name_for(entry.key, entry.fingerprint, file_digest(file) if is_edited else entry.digests["mask"])
        allowance = 1 if file.suffix == ".png" else FULL_ALLOWANCE if rank < WORST else shared_allowance(len(entries))
        card = name_for(VERSION, mask, entry.made_by, entry.scored_against)
        cases.append(Listed(entry, stale.get(entry.key, ""), mask, card, allowance))
    return cases


def shared_allowance(count: int) -> int:
    """A power of two, so that adding a few cases does not have all the others drawn again."""
    return min(FULL_ALLOWANCE, 2 ** int(math.log2(max(1, SHARED_PICTURES / count))))


def mean_dice(row: dict[str, Any]) -> float | None:
    scores = [value for column, value in row.items() if column.endswith("_dice") and "reference" in row]
    return sum(scores) / len(scores) if scores else None


def name_for(*parts: object) -> str:
    """It starts with a letter, or a spreadsheet might take it for a number."""
    return "x" + hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:15]


def _merit(row: dict[str, Any]) -> tuple[bool, float]:
    """A true Dice overrules the estimate and its mark."""
    if (dice := mean_dice(row)) is not None:
        return True, dice
    quality = row.get("quality", math.nan)
    return not row.get("review"), 0 if math.isnan(quality) else quality
