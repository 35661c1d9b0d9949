"""Which files make the mask of a manifest's row: `mask`, or a column such as `mask_disc` for each region."""

import re
from pathlib import Path

from edcp.datasets.manifests.patients import spelling

RegionFiles = tuple[tuple[str, Path], ...]
"""Each region's `region_key`, with its file."""
Mask = Path | RegionFiles

REGION_COLUMN = re.compile(r"mask[-_ ](.+)|(.+)[-_ ]mask")


def region_key(name: str) -> str:
    """The same for `whole tumor` and `Whole_Tumor`."""
    return re.sub("[-_ ]+", "_", spelling(name))


def region_columns(header: list[str]) -> dict[str, str]:
    """The region of each column. Beside a column `mask`, these are columns like any other."""
    found = () if "mask" in header else filter(None, map(REGION_COLUMN.fullmatch, header))
    return {match[0]: region_key(match[1] or match[2]) for match in found}


def files_of(mask: Mask) -> list[Path]:
    return [mask] if isinstance(mask, Path) else [file for _, file in mask]
