"""The numbers of the summary, all on the input's own grid."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from edcp.imaging.masks import covered
from edcp.imaging.scan import Scan
from edcp.segmenting.disc_check import shows_disc
from edcp.tasks import Task

RATIO = "vertical_cup_to_disc_ratio"
REFERENCE_RATIO, RATIO_ERROR = f"reference_{RATIO}", f"{RATIO}_error"


def region_sizes(labels: np.ndarray, scan: Scan, task: Task) -> dict[str, float | int | None]:
    # One region at a time: the masks of twenty in a large CT would take gigabytes.
    counts = {name: int(np.count_nonzero(covered(labels, members))) for name, members in task.regions.items()}
    if scan.affine is not None:
        millilitres = abs(float(np.linalg.det(scan.affine[:3, :3]))) * scan.millimetres_per_unit**3 / 1000
        return {f"{name}_ml": count * millilitres for name, count in counts.items()}
    sizes: dict[str, float | int | None] = {f"{name}_pixels": count for name, count in counts.items()}
    if {"disc", "cup"} <= counts.keys():
        regions = {name: covered(labels, task.regions[name]) for name in ("disc", "cup")}
        found = task.preprocessing.finder != "optic-disc" or shows_disc(scan.array, regions["disc"])
        disc = _height(regions["disc"]) if found else 0
        sizes[RATIO] = _height(regions["cup"]) / disc if disc else None
    return sizes


def region_scores(labels: np.ndarray, reference: np.ndarray, scan: Scan, task: Task) -> dict[str, float]:
    from edcp.evaluation.metrics import score

    spacing = _steps(scan)
    return {
        f"{name}_{measure}": value
        for name, members in task.regions.items()
        for measure, value in score(covered(labels, members), covered(reference, members), spacing)._asdict().items()
    }


def ratio_scores(sizes: Mapping[str, Any], reference: np.ndarray, task: Task) -> dict[str, float | None]:
    """Where the `sizes` have a cup-to-disc ratio: the reference's, and by how much theirs is larger."""
    if RATIO not in sizes:
        return {}
    disc, cup = (_height(covered(reference, task.regions[name])) for name in ("disc", "cup"))
    error = sizes[RATIO] - cup / disc if disc and sizes[RATIO] is not None else None
    return {REFERENCE_RATIO: cup / disc if disc else None, RATIO_ERROR: error}


def _steps(scan: Scan) -> np.ndarray | None:
    """The spacing, or each axis's whole step where a tilted gantry sheared the grid."""
    if scan.affine is None or (spacing := scan.spacing) is None:
        return None
    steps = scan.affine[:3, :3].T * scan.millimetres_per_unit
    cosines = steps @ steps.T / np.outer(spacing, spacing)
    return spacing if np.allclose(cosines, np.eye(3), atol=1e-3) else steps


def _height(region: np.ndarray) -> int:
    """The longest run of rows that the region touches, so that a stray speck does not stretch it."""
    edges = np.flatnonzero(np.diff(region.any(axis=1), prepend=False, append=False))
    return int((edges[1::2] - edges[::2]).max(initial=0))
