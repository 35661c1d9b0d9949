"""Splitting the frames of one series into volumes: by stack, echo, time and so on."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import TypeVar

import numpy as np

from edcp.imaging.formats.dicom.frames import Frame
from edcp.imaging.formats.dicom.stacking import SAME_PLACE_MM, heights_of, is_even

T = TypeVar("T")
# Some writers round to two decimals, and not alike in every slice.
SAME_DIRECTION, SAME_SPACING_SHARE = 0.011, 0.005
CROWDED_SHARE_OF_THICKNESS = 0.75
_turn = attrgetter("turn")
OVER_THE_SAME_SLICES = ("echo", "b", "time")


@dataclass(frozen=True)
class Volume:
    frames: list[Frame]
    names: tuple[str, ...] = ()
    fault: str = ""


def volumes_of(frames: list[Frame]) -> Iterator[Volume]:
    frames = sorted(frames, key=_turn)
    stacks = [stack for owned in split(frames, lambda frame: frame.owner) for stack in _by_grid(owned)]
    for index, stack in enumerate(stacks, 1):
        yield from _repeats(stack, (f"stack-{index}",) if len(stacks) > 1 else ())


def split(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def is_same_grid(one: Frame, other: Frame) -> bool:
    allowed = [*[SAME_DIRECTION] * 6, *(SAME_SPACING_SHARE * side for side in one.grid[6:8]), 0, 0]
    return all(abs(first - second) <= most for first, second, most in zip(one.grid, other.grid, allowed, strict=True))


def _by_grid(frames: Sequence[Frame]) -> list[list[Frame]]:
    stacks: list[list[Frame]] = []
    for same in split(frames, lambda frame: frame.grid):
        if stack := next((stack for stack in stacks if is_same_grid(stack[0], same[0])), None):
            stack.extend(same)
        else:
            stacks.append(same)
    return stacks


def _repeats(frames: list[Frame], names: tuple[str, ...]) -> Iterator[Volume]:
    """A trait splits a stack only into parts that overlap: many also change from one slice or block to the next."""
    heights = np.sort(heights_of(frames))
    is_crowded = np.ptp(heights) < CROWDED_SHARE_OF_THICKNESS * frames[0].thickness * (len(frames) - 1)
    if is_even(heights) and not is_crowded:
        yield Volume(frames, names)
        return
    for name in frames[0].traits:
        parts = _by_trait(frames, name)
        if len(parts) > 1 and _overlap(parts):
            counts = [len(_by_place(part)) for part in parts]
            for index, (part, count) in enumerate(zip(parts, counts, strict=True), 1):
                if name in OVER_THE_SAME_SLICES and count < max(counts):
                    fault = f"slices are missing: this {name} has {count}, and another {max(counts)}"
                    yield Volume(part, (*names, f"{name}-{index}"), fault)
                else:
                    yield from _repeats(part, (*names, f"{name}-{index}"))
            return
    yield from _in_turn(frames, names)


def _by_trait(frames: list[Frame], name: str) -> list[list[Frame]]:
    def rank(part: list[Frame]) -> tuple[float, tuple[float, ...]]:
        value = part[0].traits[name]
        return value if isinstance(value, float) else 0, min(map(_turn, part))

    return sorted(split(frames, lambda frame: frame.traits[name]), key=rank)


def _overlap(parts: Sequence[Sequence[Frame]]) -> bool:
    heights = [np.array([frame.position for frame in part]) @ parts[0][0].normal for part in parts]
    return bool(max(map(np.min, heights)) <= min(map(np.max, heights)) + SAME_PLACE_MM)


def _by_place(frames: Sequence[Frame]) -> list[list[Frame]]:
    heights = heights_of(frames)
    order = np.argsort(heights)
    starts = np.flatnonzero(np.diff(heights[order]) > SAME_PLACE_MM) + 1
    return [[frames[index] for index in place] for place in np.split(order, starts)]


def _in_turn(frames: list[Frame], names: tuple[str, ...]) -> Iterator[Volume]:
    """Where every position was imaged equally often, the nth image of each belongs to the nth volume."""
    places = _by_place(frames)
    if len(places[0]) == 1 or any(len(place) != len(places[0]) for place in places):
        yield Volume(frames, names)
    elif any(len(set(map(_turn, place))) < len(place) for place in places):
        yield Volume(frames, names, "slices are repeated, and nothing in their headers says which belong together")
    else:
        for index, volume in enumerate(zip(*(sorted(place, key=_turn) for place in places), strict=True), 1):
            yield Volume(list(volume), (*names, f"volume-{index}"))
