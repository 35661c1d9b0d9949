"""The rows of a manifest, and a task, from a raw data set of nnU-Net or of the Medical Segmentation Decathlon."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from edcp.collecting.rows import Row
from edcp.errors import InputError, blamed_on
from edcp.imaging.read import PICTURE_SUFFIXES
from edcp.segmenting.inputs import absolute, find_inputs
from edcp.segmenting.left_out import LeftOut
from edcp.tasks import Task, plain_names

DESCRIPTION = "dataset.json"
PARTS = {"Tr": "train", "Ts": "test"}
PICTURE_SIZE, VOLUME_SIZE = [256, 256], [128, 128, 128]


class RawDataset:
    def __init__(self, folder: Path) -> None:
        self.folder = absolute(folder)
        with blamed_on(folder / DESCRIPTION):
            self.stated = json.loads((folder / DESCRIPTION).read_bytes())
        try:
            channels = self.stated.get("channel_names") or self.stated["modality"]
            self.channels = plain_names([channels[index] for index in sorted(channels, key=int)])
            regions = _regions(self.stated["labels"])
            self.regions = dict(zip(plain_names(list(regions)), regions.values(), strict=True))
        except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
            raise InputError(
                f"{folder / DESCRIPTION}: channel_names must give each number a name, and labels each name its numbers"
            ) from error

    @staticmethod
    def is_in(folder: Path) -> bool:
        """Other tools have a file of that name too."""
        with suppress(OSError):
            return b'"channel_names"' in (folder / DESCRIPTION).read_bytes() or (folder / "imagesTr").is_dir()
        return False

    def rows(self, left_out: LeftOut) -> list[Row]:
        """Labelled test cases are a domain of their own, so that training does not take them unasked."""
        if "dataset" in self.stated:
            with blamed_on(self.folder / DESCRIPTION):
                return [self._listed(case) for case in self.stated["dataset"].values()]
        parts = [part for part in PARTS if (self.folder / f"labels{part}").is_dir()]
        if not (rows := [row for part in parts for row in self._found(part, bool(parts[1:]), left_out)]):
            raise InputError(f"{self.folder}: no file of labelsTr has its scans in imagesTr")
        return rows

    def task(self, rows: list[Row]) -> dict[str, Any]:
        """Its regions and channels, with a plain preprocessing to begin with."""
        is_picture = rows[0].images[0].name.lower().endswith(PICTURE_SUFFIXES)
        is_colour = is_picture and len(rows[0].images) < len(self.channels)
        preprocessing = {
            "layout": "picture" if is_picture else "volume",
            **({"channels": len(self.channels)} if is_colour else {"channel_names": self.channels}),
            "size": PICTURE_SIZE if is_picture else VOLUME_SIZE,
            "intensity": "z-score",
        }
        labels = [label for members in self.regions.values() for label in members]
        activation = "softmax" if len(labels) == len(set(labels)) else "sigmoid"
        written = {"regions": self.regions, "activation": activation, "preprocessing": preprocessing}
        with blamed_on(self.folder / DESCRIPTION):
            Task.model_validate(written)
        return written

    def _listed(self, case: dict[str, Any]) -> Row:
        mask, *images = (self.folder / os.path.expandvars(path) for path in (case["label"], *case["images"]))
        return Row(tuple(images), {"mask": mask})

    def _found(self, part: str, is_a_domain: bool, left_out: LeftOut) -> Iterator[Row]:
        scans, masks = (
            {item.name: item.path for item in find_inputs([self.folder / f"{kind}{part}"], lambda _: "", left_out)}
            for kind in ("images", "labels")
        )
        numbers = [f"_{channel:04}" for channel in range(len(self.channels))]
        for name, mask in masks.items():
            wanted = [name + number for number in numbers]
            if name in scans:  # the Decathlon keeps all channels in one file
                wanted = [name]
            elif mask.name.lower().endswith(PICTURE_SUFFIXES) and len(wanted) == 3 and wanted[1] not in scans:
                wanted = wanted[:1]  # red, green and blue
            files = [scans.pop(each, None) for each in wanted]
            if missing := [each for each, file in zip(wanted, files, strict=True) if not file]:
                left_out.problem(mask, f"images{part} has no {', '.join(missing)}")
            else:
                yield Row(tuple(filter(None, files)), {"mask": mask}, PARTS[part] * is_a_domain)
        for scan in scans.values():
            left_out.problem(scan, f"no mask in labels{part}, or a channel that {DESCRIPTION} does not name")


def _regions(labels: dict[str, Any]) -> dict[str, list[int]]:
    """Older descriptions map each number to its name."""
    named = {name: value for value, name in labels.items()} if all(map(str.isdigit, labels)) else labels
    members = {name: list(map(int, value if isinstance(value, list) else [value])) for name, value in named.items()}
    return {name: values for name, values in members.items() if any(values) and name != "ignore"}
