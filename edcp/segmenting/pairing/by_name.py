"""References from a folder of masks that are named after their scans."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from edcp.errors import InputError
from edcp.files import files_under
from edcp.imaging.read import image_suffix
from edcp.segmenting.folder import folded
from edcp.segmenting.inputs import Input, absolute, plain_name
from edcp.segmenting.left_out import LeftOut
from edcp.segmenting.outputs import SUFFIXES, Outputs

MASK_ENDING = re.compile(r"[_.-](mask|seg|segmentation|labels?|gt)$", re.IGNORECASE)


class Candidate(NamedTuple):
    """A mask, and the name that it gives its scan: folders, and then a stem."""

    file: Path
    name: tuple[str, ...]


class ByName:
    """Either name may have more leading folders than the other, but folders that both have must agree."""

    def __init__(self, source: Path, given: Sequence[Path]) -> None:
        self.source, self._given = source, set(map(absolute, given))
        self._files = {file: file.resolve() for file in files_under(source) if image_suffix(file)}
        # In a folder that they share with the scans, only their ending and their partner can tell the masks.
        self._shared = any(path.resolve().is_relative_to(source) for path in given)
        self._targets = set(self._files.values())
        self._whole: dict[str, list[Candidate]] = defaultdict(list)
        self._tails: dict[str, list[Candidate]] = defaultdict(list)
        self._stems_in = cache(_stems_in)

    def is_mask(self, file: Path) -> bool:
        return not self._shared and file.resolve() in self._targets

    def pair(self, items: list[Input], outputs: Outputs, left_out: LeftOut) -> dict[Input, Path | None]:
        """The inputs that are scans, each with its mask."""
        inputs = {file.resolve() for item in items for file in item.files} if self._shared else set()
        self._index(inputs, outputs, left_out)
        pairs = {item: self._find(item) or self._find_of_first_channel(item) for item in items}
        owners: dict[Path, Input] = {}
        for item, mask in pairs.items():
            if mask and (owner := owners.setdefault(mask, item)) is not item:
                raise InputError(f"{mask} could belong to {owner.files[0]} or {item.files[0]}; pair them in a CSV file")
        for item in items if self._shared else ():
            file = item.path.resolve()
            if file in owners and pairs[item]:
                raise InputError(f"{item.path} could be a scan, or the mask of {owners[file].path}; use a CSV file")
            if file in owners:
                left_out.note(item.path, "a reference mask")
                del pairs[item]
            elif not pairs[item] and self._looks_like_a_mask(item):
                left_out.problem(item.path, "named like a mask, but of no input; if it is a scan, give its own path")
                del pairs[item]
        return {item: mask and self._files[mask] for item, mask in pairs.items()}

    def _looks_like_a_mask(self, item: Input) -> bool:
        among_masks = item.path not in self._given and item.path.resolve() in self._targets
        return among_masks and bool(MASK_ENDING.search(item.name))

    def _index(self, inputs: set[Path], outputs: Outputs, left_out: LeftOut) -> None:
        for target in self._targets:
            outputs.look_in(target.parent)
        for file, target in self._files.items():
            if outputs.is_untouched(file) or (file.name.endswith(SUFFIXES["overlay"]) and outputs.includes(file)):
                left_out.note(file, "a mask or overlay that edcp wrote")
                continue
            *folders, stem = plain_name(file.relative_to(self.source)).split("/")
            for scan_stem in {MASK_ENDING.sub("", stem), stem} - ({stem} if target in inputs else set()):
                candidate = Candidate(file, (*folders, scan_stem))
                for start in range(len(candidate.name)):
                    (self._tails if start else self._whole)[_key(candidate.name[start:])].append(candidate)

    def _find(self, item: Input) -> Path | None:
        """The mask with the longest name that agrees, counting the folders above the one that was given."""
        named = item.name.split("/")
        full = (*item.place.parent.parts[1:], named[-1])
        for length in range(len(full), 0, -1):
            tail = full[-length:]
            for found in (self._whole, self._tails) if length >= len(named) else (self._whole,):
                candidates = found.get(_key(tail), [])
                candidates = [each for each in candidates if each.name[-length:] == tail] or candidates
                if any(self._is_anothers(each, item, full) for each in candidates):
                    return None
                if len(candidates) > 1:
                    first, second, *_ = (each.file for each in candidates)
                    raise InputError(f"{item.path}: both {first} and {second} could be its reference mask")
                if candidates:
                    return candidates[0].file
        return None

    def _find_of_first_channel(self, item: Input) -> Path | None:
        """nnU-Net's `c_0000` has the mask `c`, also where the model names no channels."""
        return self._find(replace(item, name=item.name[:-5])) if item.name.endswith("_0000") else None

    def _is_anothers(self, mask: Candidate, item: Input, full: tuple[str, ...]) -> bool:
        """Whether the mask's name fits better a scan near the input or the mask, even one not in this call."""
        if full[-len(mask.name) :] == mask.name:
            return False
        *folders, stem = mask.name
        places = [parent.joinpath(*folders) for parent in item.place.parents[: len(mask.name)]] + [mask.file.parent]
        nearby = (path for place in places for path in self._stems_in(place).get(stem, ()))
        return any(
            path.exists() and not (path.samefile(item.place) or path.samefile(mask.file) or self.is_mask(path))
            for path in nearby
        )


def _key(name: Sequence[str]) -> str:
    return folded("/".join(name))


def _stems_in(folder: Path) -> dict[str, list[Path]]:
    stems = defaultdict(list)
    with suppress(OSError):
        for name in os.listdir(folder):  # noqa: PTH208
            stems[plain_name(Path(name))].append(folder / name)
    return stems
