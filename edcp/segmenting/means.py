"""The mean scores of a call's masks, and how many need a review, in a few lines for the terminal."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

from edcp.segmenting.measures import RATIO_ERROR


def mean_lines(rows: Iterable[dict[str, Any]]) -> list[str]:
    """Nothing, if none of these rows of the summary was scored."""
    if not (scored := [row for row in rows if "reference" in row]):
        return []
    regions = [column.removesuffix("_dice") for column in scored[0] if column.endswith("_dice")]
    unit = "mm" if f"{regions[0]}_ml" in scored[0] else "pixels"
    measures = {"dice": "Dice", "hd95": f"HD95, {unit}", "msd": f"MSD, {unit}"}
    table = [["region", *measures.values()]]
    for region in regions:
        dice, *distances = (fmean(row[f"{region}_{measure}"] for row in scored) for measure in measures)
        table.append([region, f"{dice:.3f}", *(f"{distance:.1f}" for distance in distances)])
    lines = [f"Means over {counted(len(scored), 'scan')} with a reference:", *aligned(table)]
    if errors := [row[RATIO_ERROR] for row in scored if row.get(RATIO_ERROR) is not None]:
        lines.append(
            f"Cup-to-disc ratio, on the {len(errors)} with one: mean absolute error {fmean(map(abs, errors)):.3f}, "
            f"mean error {fmean(errors):+.3f}"
        )
    return lines


def review_lines(rows: Iterable[dict[str, Any]]) -> list[str]:
    """Nothing, if all of these rows were judged and none was marked."""
    marks = Counter(row.get("review") for row in rows)
    share = {mark: f"{count} of {counted(marks.total(), 'mask')}" for mark, count in marks.items()}
    lines = []
    if marks[True]:
        lines.append(f"Marked for review: {share[True]}. The summary's column 'review_reason' says why.")
    if marks[None]:
        lines.append(f"Not judged: {share[None]}, from an older edcp. To judge them, segment into another folder.")
    return lines


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def aligned(table: Sequence[Sequence[str]]) -> list[str]:
    """The first column to the left, and the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    return ["  ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip() for name, *cells in table]
