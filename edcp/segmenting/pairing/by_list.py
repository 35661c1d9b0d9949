"""References from a CSV file with the columns image and mask, or a mask column for each region."""

import os
from collections import defaultdict
from pathlib import Path

from edcp.datasets.manifests.images import read_image_table
from edcp.datasets.manifests.mask_columns import Mask, files_of
from edcp.datasets.manifests.table import cell_path, mask_of
from edcp.errors import InputError
from edcp.segmenting.inputs import Input
from edcp.segmenting.left_out import LeftOut
from edcp.segmenting.outputs import Outputs


class ByList:
    """A DICOM series is listed by its folder or by any of its files, and a case of channels by any channel."""

    def __init__(self, source: Path) -> None:
        self.source = source
        # Links to one file may be different cases, so a row is first looked for by the link's own name.
        self._by_name: dict[str, set[Mask]] = defaultdict(set)
        self._by_target: dict[str, set[Mask]] = defaultdict(set)
        self._missing: list[Path] = []
        rows, (first, *_) = read_image_table(source, ["mask"])
        for line, row in rows:
            if not (mask := mask_of(row, source.parent)):
                continue
            if not row.get(first):
                raise InputError(f"{source}, line {line}: the mask {files_of(mask)[0].name} has no image")
            image, mask = cell_path(row[first], source.parent), _resolved(mask)
            self._by_name[_located(image)].add(mask)
            self._by_target[target := os.path.realpath(image)].add(mask)
            if Path(target) in files_of(mask):
                raise InputError(f"{source}, line {line}: {row[first]} is listed as its own mask")
            if not os.path.lexists(target):
                self._missing.append(Path(target))
        listed = (file for masks in self._by_name.values() for mask in masks for file in files_of(mask))
        self._masks = set(map(str, listed)) - self._by_target.keys()

    def is_mask(self, file: Path) -> bool:
        return not self._masks.isdisjoint(map(os.path.realpath, (file, file.parent)))

    def pair(self, items: list[Input], outputs: Outputs, left_out: LeftOut) -> dict[Input, Mask | None]:
        for image in self._missing:
            left_out.note(image, f"listed in {self.source.name}, but there is no such file")
        pairs: dict[Input, Mask | None] = dict.fromkeys(items)
        owners: dict[Path, Input] = {}
        for item in items:
            masks = {mask for file in item.files for mask in self._listed(file)}
            for folder in filter(self._listed, () if masks else _folders(item)):
                if owners.setdefault(folder, item) is not item:
                    raise InputError(f"{self.source}: {folder} holds several scans; list a file of the one you mean")
                masks |= self._listed(folder)
            if len(masks) > 1:
                first, second, *_ = sorted(" + ".join(map(str, files_of(mask))) for mask in masks)
                raise InputError(f"{item.path}: both {first} and {second} could be its reference mask")
            for mask in masks:
                if own := next(filter(outputs.is_untouched, files_of(mask)), None):
                    left_out.problem(item.path, f"not scored: edcp wrote {own}, so it is no reference")
                else:
                    pairs[item] = mask
        return pairs

    def _listed(self, path: Path) -> set[Mask]:
        return self._by_name.get(_located(path)) or self._by_target.get(os.path.realpath(path), set())


def _folders(item: Input) -> list[Path]:
    return [item.place, *(part.series.path for part in (item, *item.channels) if part.series)]


def _resolved(mask: Mask) -> Mask:
    if isinstance(mask, Path):
        return Path(os.path.realpath(mask))
    return tuple((region, Path(os.path.realpath(file))) for region, file in mask)


def _located(path: Path) -> str:
    return os.path.join(os.path.realpath(path.parent), path.name)  # noqa: PTH118
