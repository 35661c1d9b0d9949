"""A case as its release stores it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from edcp.datasets.manifests.manifest import Case
from edcp.imaging.read import read_mask
from edcp.imaging.scan import Scan


@dataclass(frozen=True)
class Entry:
    """`read_values` gives the mask's values in `encoding`; `view` picks the part of the image that they label."""

    case: Case
    encoding: str | None = None
    read_values: Callable[[Path], Scan] = read_mask
    view: Callable[[Scan], Scan] | None = None
