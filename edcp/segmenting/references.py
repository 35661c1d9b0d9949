"""Reference masks: which belongs to which input."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from edcp.datasets.manifests.encodings import canonical_labels
from edcp.datasets.manifests.label_maps import parse_encoding
from edcp.datasets.manifests.recognise import recognise_encoding
from edcp.datasets.manifests.table import cell_path, read_table
from edcp.errors import InputError
from edcp.files import files_under
from edcp.imaging.masks import labels_on_grid
from edcp.imaging.read import image_suffix, read_mask
from edcp.imaging.scan import Scan
from edcp.segmenting.inputs import Input, plain_name
from edcp.tasks import Task

MASK_ENDING = re.compile(r"[_-](mask|seg|label|gt)$", re.IGNORECASE)


def _tails(name: str) -> list[str]:
    """`a/b/c`, `b/c` and `c`."""
    parts = name.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


class References:
    """From a CSV file with the columns image and mask, or from a folder of masks that are named after their images."""

    def __init__(self, source: Path, encoding: str | None) -> None:
        if encoding:
            parse_encoding(encoding)  # refuses a mistyped one before any work
        self.source, self.encoding = source.resolve(), encoding
        self._masks: dict[Path | str, list[Path]] = defaultdict(list)
        if self.source.is_dir():
            for file in filter(image_suffix, files_under(self.source)):
                name = MASK_ENDING.sub("", plain_name(file.relative_to(self.source)))
                self._masks[f"/{name}"].append(file.resolve())
                for tail in _tails(name)[1:]:
                    self._masks[tail].append(file.resolve())
        else:
            for _, row in read_table(source, ["image", "mask"]):
                image, mask = (cell_path(row.get(column, ""), source.parent) for column in ("image", "mask"))
                self._masks[image.resolve()].append(mask.resolve())

    def recogniser(self, inputs: Sequence[Path]) -> Callable[[Path], bool]:
        """Tells the references among the inputs. In a folder that they share with the images, only their ending can."""
        masks = {file for files in self._masks.values() for file in files}
        if any(given.resolve().is_relative_to(self.source) for given in inputs):
            masks = {file for file in masks if MASK_ENDING.search(plain_name(file))}
        return lambda file: file.resolve() in masks

    def prepare(self, items: list[Input], task: Task) -> None:
        """Refuse a doubtful pairing before any work, and recognise the masks' encoding if none was stated."""
        owners: dict[Path, Input] = {}
        for item in items:
            mask = self.find(item)
            if mask and owners.setdefault(mask, item) is not item and self.source.is_dir():
                raise InputError(f"{mask} could belong to {owners[mask].path} or {item.path}; pair them in a CSV file")
        if not owners:
            raise InputError(f"{self.source} has a reference mask for none of the inputs")
        self.encoding = recognise_encoding(list(owners), task, self.encoding)

    def find(self, item: Input) -> Path | None:
        image = item.path.resolve()
        # Either name may have more leading folders than the other, but folders that both have must agree.
        keys: list[Path | str] = [image, f"/{item.name}", item.name, *(f"/{tail}" for tail in _tails(item.name)[1:])]
        for key in keys:
            masks = sorted({mask for mask in self._masks.get(key, ()) if mask != image})
            if len(masks) > 1:
                raise InputError(f"{item.path}: both {masks[0]} and {masks[1]} could be its reference mask")
            if masks:
                return masks[0]
        return None

    def read(self, path: Path, scan: Scan, task: Task) -> np.ndarray:
        mask = read_mask(path)
        try:
            return labels_on_grid(replace(mask, array=canonical_labels(mask.array, self.encoding, task)), scan, task)
        except ValueError as error:
            raise InputError(f"{path}: {error}") from error
