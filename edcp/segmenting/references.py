"""The reference masks of a call."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from edcp.datasets.manifests.label_maps import parse_encoding
from edcp.datasets.manifests.mask_columns import Mask, files_of
from edcp.datasets.manifests.recognise import recognise_encoding
from edcp.datasets.manifests.regions import read_labels
from edcp.errors import InputError
from edcp.imaging.scan import Scan
from edcp.segmenting.inputs import Input
from edcp.segmenting.left_out import LeftOut
from edcp.segmenting.outputs import Outputs
from edcp.segmenting.pairing.by_list import ByList
from edcp.segmenting.pairing.by_name import ByName
from edcp.tasks import Task


class References:
    def __init__(self, source: Path, encoding: str | None, inputs: Sequence[Path]) -> None:
        if encoding:
            parse_encoding(encoding)  # refuses a mistyped one before any work
        self.source, self.encoding = source.resolve(), encoding
        self.pairing = ByName(self.source, inputs) if source.is_dir() else ByList(source)
        self.masks: Mapping[Input, Mask | None] = {}

    def pair(self, items: list[Input], outputs: Outputs, left_out: LeftOut, task: Task) -> list[Input]:
        """The inputs that are no masks. Refuses a doubtful pairing, and recognises an encoding that was not stated."""
        self.masks = self.pairing.pair(items, outputs, left_out)
        if not (found := list(filter(None, self.masks.values()))):
            refusal = f"{self.source} has a reference mask for none of the inputs"
            refusal += "; `edcp manifest` pairs masks that are named otherwise" * self.source.is_dir()
            raise InputError("\n".join([refusal, *left_out.overview()]))
        if len(found) < len(self.masks):
            print(f"{len(found)} of the {len(self.masks)} inputs have a reference mask.", file=sys.stderr)
        self.encoding = recognise_encoding(found, task, self.encoding)
        return list(self.masks)

    def read(self, mask: Mask, scan: Scan, task: Task) -> np.ndarray:
        return read_labels(mask, scan, self.encoding, task)

    def identity(self, item: Input) -> list[Any]:
        """The first file, the age and the encoding of the input's mask, and then its regions' files, if it has such."""
        if (mask := self.masks[item]) is None:
            return []
        files = files_of(mask)
        age = all(map(Path.exists, files)) and max(file.stat().st_mtime_ns for file in files)
        regions = [] if isinstance(mask, Path) else [[region, str(file)] for region, file in mask]
        return [str(files[0]), age, self.encoding, *regions]


def reference_of(identity: list[Any]) -> Mask:
    """The mask that an entry was `scored_against`."""
    return tuple((region, Path(file)) for region, file in identity[3:]) or Path(identity[0])
