"""Cases whose channels come in a file each: which files make a case, and stacking them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edcp.errors import InputError, blamed_on
from edcp.imaging.masks import on_grid
from edcp.imaging.read import read_scan
from edcp.imaging.scan import Scan, require_within_limit
from edcp.imaging.single_slice import as_stored, for_layout

# BraTS renamed its sequences in 2023.
SYNONYMS = ({"t1", "t1n"}, {"t1ce", "t1c", "t1gd"}, {"t2", "t2w"}, {"flair", "t2f"})


class Group(NamedTuple):
    """The files of one case, by their places among those given. Without a `problem` they are in the channels' order.

    `name` is what their names share, which is nothing in a folder of `t1.nii` and `t2.nii`.
    """

    name: str
    members: tuple[int, ...]
    problem: str | None = None


def group_channels(stems: Sequence[Path], names: Sequence[str]) -> tuple[list[Group], list[int]]:
    """The cases among `stems`, which are paths with no suffix, and the places of those that name no channel.

    A channel's file ends in its name, as `case_t1ce` does, or in its number, as nnU-Net's `case_0000`.
    A model of one channel may be tried on any sequence, so there only numbers count.
    """
    endings = _endings(names) if names[1:] else {}
    choices = "|".join([*map(re.escape, endings), r"0\d{3}"])
    pattern = re.compile(rf"(?:(.*?)[-_. ])??({choices})", re.IGNORECASE)
    cases: dict[tuple[Path, str], dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    others = []
    for place, stem in enumerate(stems):
        if (found := pattern.fullmatch(stem.name)) and (found[1] or not found[2].isdigit()):
            ending = found[2].lower()
            cases[stem.parent, found[1] or ""][endings[ending] if ending in endings else int(ending)].append(place)
        else:
            others.append(place)
    groups = []
    for (_, name), places in cases.items():
        members = tuple(place for channel in sorted(places) for place in places[channel])
        if len(names) == 1 and 0 not in places:
            others += members  # patient_0001 and patient_0002 are two patients
        else:
            files = {channel: [stems[place].name for place in places[channel]] for channel in places}
            groups.append(Group(name, members, _problem(files, names)))
    return groups, sorted(others)


def read_channels(paths: Sequence[Path], layout: str) -> Scan:
    """The scan that these files make, as a task of that layout takes it."""
    return stacked([for_layout(read_scan(path), layout) for path in paths], paths)


def stacked(scans: Sequence[Scan], paths: Sequence[Path]) -> Scan:
    """One scan on the grid of the first, with a channel for each."""
    if len(scans) == 1:
        return scans[0]
    channels: list[np.ndarray] = []
    patients = {(scan.slice_of or scan).patient: path for scan, path in zip(scans, paths, strict=True)}
    if len(apart := [path for patient, path in patients.items() if patient]) > 1:
        raise InputError(f"{apart[1]}: has another PatientID than {apart[0]}; if both are of one case, make them agree")
    for scan, path in zip(scans, paths, strict=True):
        with blamed_on(path):
            require_within_limit((*scan.shape, len(scans)))
            if scan.array.shape != scan.shape:
                raise ValueError("this file must hold one channel of its case, but holds several")
            try:
                values = on_grid(as_stored(scan.array, scan), scans[0])
            except ValueError as error:
                raise ValueError(f"does not lie on the grid of {paths[0]}; register and resample it first") from error
            for earlier, other in zip(channels, paths, strict=False):
                if is_copy(earlier, values):
                    raise ValueError(f"holds the same values as {other}, which is another channel of its case")
            channels.append(values)
    extents = tuple((scan.black, scan.full_scale) for scan in scans)
    # Each channel stays in one piece of memory.
    return replace(scans[0], array=np.stack([values.T for values in channels]).T, extents=extents)


def is_copy(first: np.ndarray, second: np.ndarray) -> bool:
    """Blank channels stand for sequences that a case lacks, and are no copies."""
    middle = (..., first.shape[-1] // 2)
    return np.array_equal(first[middle], second[middle]) and np.array_equal(first, second) and bool(first.any())


def _endings(names: Sequence[str]) -> dict[str, int]:
    own = {name.lower(): channel for channel, name in enumerate(names)}
    return {other: own[name] for same in SYNONYMS for name in sorted(same & set(own)) for other in same} | own


def _problem(files: dict[int, list[str]], names: Sequence[str]) -> str | None:
    if missing := [f"{name} (_{channel:04})" for channel, name in enumerate(names) if channel not in files]:
        return f"its case has no file for {', '.join(missing)}"
    for channel, found in files.items():
        if channel >= len(names):
            return f"{found[0]} is a channel too many; the model takes {', '.join(names)}"
        if len(found) > 1:
            return f"its case has several files for {names[channel]}: {', '.join(found)}"
    return None
