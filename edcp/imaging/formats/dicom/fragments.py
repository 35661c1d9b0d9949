"""Scans that look like pieces of one, as when an anonymiser gave each slice a series UID or patient of its own."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy  # loads spatial only for a folder of several scans

from edcp.imaging.formats.dicom.acquisitions import is_same_grid, split
from edcp.imaging.formats.dicom.frames import Frame
from edcp.imaging.formats.dicom.stacking import OFF_GRID_SHARE_OF_A_STEP, SAME_PLACE_MM, heights_of

WIDEST_STEP_MM = 20
PARALLEL_COSINE = 0.99


class Piece(NamedTuple):
    """The slices of one scan."""

    uid: str
    frames: Sequence[Frame]


def fragments_among(pieces: Sequence[Piece]) -> set[int]:
    """The places of those that go on where another ends, though their headers keep them apart."""

    def kind(place: int) -> tuple[object, ...]:
        first = pieces[place].frames[0]
        return first.grid[8:], first.owner[1], abs(first.normal).argmax()

    found = set()
    for alike in split(range(len(pieces)), kind):
        for pair in _neighbours([pieces[place] for place in alike]) if alike[1:] else ():
            if _may_be_one(*(pieces[alike[place]] for place in pair)):
                found |= {alike[place] for place in pair}
    return found


def _neighbours(pieces: Sequence[Piece]) -> Iterator[tuple[int, int]]:
    """Each piece with those that lie where its next slice would. A lone slice has no step, so it takes the nearest."""
    stacks = [np.array([frame.position for frame in frames])[heights_of(frames).argsort()] for _, frames in pieces]
    ends: dict[tuple[float, ...], list[int]] = {}
    for place, corners in enumerate(stacks):
        for corner in {tuple(corners[0]), tuple(corners[-1])}:
            ends.setdefault(corner, []).append(place)
    tree, holders = scipy.spatial.KDTree(list(ends)), list(ends.values())
    for place, corners in enumerate(stacks):
        if len(corners) == 1:
            distance, end = tree.query(corners[0], [2])
            if distance[0] <= WIDEST_STEP_MM and len(stacks[other := holders[end[0]][0]]) == 1:
                yield place, other
            continue
        for last, step in [(corners[0], corners[0] - corners[1]), (corners[-1], corners[-1] - corners[-2])]:
            if (length := np.linalg.norm(step)) > SAME_PLACE_MM:
                near = tree.query_ball_point(last + step, OFF_GRID_SHARE_OF_A_STEP * length)
                yield from ((place, other) for end in near for other in holders[end])


def _may_be_one(first: Piece, second: Piece) -> bool:
    """Two series of several slices that meet are the stations of a long scan, and each is a scan of its own."""
    one, other = first.frames[0], second.frames[0]
    gap = abs(np.subtract(one.position, other.position) @ one.normal)
    if gap <= SAME_PLACE_MM or abs(one.normal @ other.normal) < PARALLEL_COSINE:
        return False
    if first.uid != second.uid:
        return min(len(first.frames), len(second.frames)) == 1
    return one.owner != other.owner or not is_same_grid(one, other)
