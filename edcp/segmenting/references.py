"""The reference masks of a call."""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edcp.datasets.manifests.encodings import canonical_mask
from edcp.datasets.manifests.label_maps import parse_encoding
from edcp.datasets.manifests.recognise import recognise_encoding
from edcp.errors import InputError
from edcp.imaging.masks import labels_on_grid
from edcp.imaging.read import read_mask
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
        self.masks: dict[Input, Path | None] = {}

    def pair(self, items: list[Input], outputs: Outputs, left_out: LeftOut, task: Task) -> list[Input]:
        """The inputs that are no masks. Refuses a doubtful pairing, and recognises an encoding that was not stated."""
        self.masks = self.pairing.pair(items, outputs, left_out)
        if not (found := list(filter(None, self.masks.values()))):
            refusal = f"{self.source} has a reference mask for none of the inputs"
            raise InputError("\n".join([refusal, *left_out.overview()]))
        if len(found) < len(self.masks):
            print(f"{len(found)} of the {len(self.masks)} inputs have a reference mask.", file=sys.stderr)
        self.encoding = recognise_encoding(found, task, self.encoding)
        return list(self.masks)

    def read(self, path: Path, scan: Scan, task: Task) -> np.ndarray:
        mask = read_mask(path)
        try:
            return labels_on_grid(canonical_mask(mask, self.encoding, task), scan, task)
        except ValueError as error:
            raise InputError(f"{path}: {error}") from error
