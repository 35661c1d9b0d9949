"""Telling a manifest's task and mask encoding from a sample of its masks. Every mask is then held to the answer."""

import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from edcp.datasets.manifests.encodings import decoded, encoded_values, is_fundus
from edcp.datasets.manifests.label_maps import GREY_ENCODINGS
from edcp.datasets.manifests.mask_columns import Mask, region_key
from edcp.errors import InputError
from edcp.imaging.masks import covered
from edcp.imaging.read import read_mask
from edcp.imaging.scan import Scan
from edcp.imaging.single_slice import for_layout
from edcp.tasks import TASKS, Task

SAMPLE = 7
Reading = tuple[Task, str | None]


def recognise_task(masks: Sequence[Mask], encoding: str | None) -> Task | None:
    """The built-in task that most masks fit, or whose regions they are of, if there is one."""
    tasks = {name: TASKS[name] for name in ("fundus", "brats", "heart")}
    readings = [(name, own) for name, task in tasks.items() for own in _encodings(task, encoding)]
    best = _best(masks, [(tasks[name], own) for name, own in readings])
    regions = {region for mask in masks if not isinstance(mask, Path) for region, _ in mask}
    named = (name for name, task in tasks.items() if regions == set(map(region_key, task.regions)))
    if (name := next(named, None) if best is None else readings[best][0]) is None:
        print("The masks fit no built-in task, so their labels are not checked: give --task.", file=sys.stderr)
        return None
    print(f"The masks fit the task {name}.", file=sys.stderr)
    return tasks[name]


def recognise_encoding(masks: Sequence[Mask], task: Task, stated: str | None) -> str | None:
    """A disc lies round its cup in only one of the fundus encodings, so the choice is never a guess."""
    encodings = _encodings(task, stated)
    encoding = encodings[_best(masks, [(task, own) for own in encodings]) or 0] if len(encodings) > 1 else stated
    if encoding and not stated:
        greys = "{} background, {} rim, {} cup".format(*GREY_ENCODINGS[encoding])
        print(f"Reading the masks in the encoding {encoding}: {greys}.", file=sys.stderr)
    return encoding


def _encodings(task: Task, stated: str | None) -> list[str | None]:
    return [None, *GREY_ENCODINGS] if is_fundus(task) and not stated else [stated]


def _best(masks: Sequence[Mask], readings: list[Reading]) -> int | None:
    """The index of the reading that fits the most sampled masks, and at least a third of those that can be read."""
    paths = [mask for mask in dict.fromkeys(masks) if isinstance(mask, Path)]
    votes: Counter[int] = Counter()
    readable = 0
    for path in paths[:: -(-len(paths) // SAMPLE) or 1]:
        with suppress(InputError):
            mask = read_mask(path)
            readable += 1
            votes.update(index for index, reading in enumerate(readings) if _fits(mask, *reading))
    return next((index for index, count in votes.most_common(1) if 3 * count >= readable), None)


def _fits(mask: Scan, task: Task, encoding: str | None) -> bool:
    if for_layout(mask, task.preprocessing.layout).is_volume == (task.preprocessing.layout == "picture"):
        return False
    try:
        labels = decoded(encoded_values(mask, encoding), encoding, task)
    except InputError:
        return False
    return all(covered(labels, members).any() for members in task.regions.values())
