"""Drawing a case's card from the folder's record alone, so that it is alike whichever call made the mask."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from edcp.adaptation.adapter import Adapter
from edcp.adaptation.wrapping import adapt
from edcp.datasets.manifests.regions import read_labels
from edcp.errors import InputError, blamed_on
from edcp.imaging.geometry import oriented_shape, whole_box
from edcp.imaging.masks import labels_on_grid
from edcp.imaging.read import read_mask
from edcp.imaging.scan import Scan
from edcp.inference.case import predict
from edcp.inference.streaming import DEPTH
from edcp.networks.loading import load_model
from edcp.parallel import map_ahead
from edcp.segmenting.call import Options
from edcp.segmenting.cases import Steps
from edcp.segmenting.finder import as_shown
from edcp.segmenting.inputs import find_inputs
from edcp.segmenting.left_out import LeftOut
from edcp.segmenting.references import reference_of
from edcp.segmenting.review.card import card_of
from edcp.segmenting.review.listing import Listed
from edcp.segmenting.sequences import with_channels_joined


class Sitting(NamedTuple):
    case: Listed
    scan: Scan
    layers: dict[str, np.ndarray]


@dataclass(frozen=True)
class Artist:
    model_path: Path
    options: Options
    steps: Steps

    def cards(self, cases: Sequence[Listed]) -> Iterator[dict[str, Any]]:
        """A card that cannot be drawn holds only the `problem`. The network runs in this thread, the rest beside."""
        with closing(map_ahead(_excused(self._read), cases, DEPTH)) as read:
            for card in map_ahead(_excused(self._draw), map(_excused(self._with_unadapted), read), DEPTH):
                yield {"problem": str(card)} if isinstance(card, InputError) else card

    def has_model_of(self, case: Listed) -> bool:
        return case.entry.row["model"] == self.steps.provenance["model"]

    def _read(self, case: Listed) -> Sitting:
        entry, task, left_out = case.entry, self.steps.task, LeftOut()
        if not self.has_model_of(case):
            raise InputError("another model made this mask; run that command again with --review")
        files = list(filter(Path.exists, map(Path, entry.files or [entry.row["input"]])))
        items = find_inputs(files, lambda _: "", left_out)
        items = with_channels_joined(items, task.preprocessing.channel_names, left_out)
        if items[1:]:  # one DICOM file may hold several scans
            items = [item for item in items if item.key == entry.key]
        if not items or items[0].fingerprint() != entry.fingerprint:
            raise InputError("the input has changed or is gone")
        scan = items[0].read(task.preprocessing.layout)
        with blamed_on(mask := self.steps.folder.file(entry, "mask")):
            layers = {"mask": labels_on_grid(read_mask(mask), scan, task)}
        if identity := entry.scored_against:
            with suppress(InputError):  # the row then says that it is stale
                layers["reference"] = read_labels(reference_of(identity), scan, identity[2], task)
        return Sitting(case, scan, layers)

    def _with_unadapted(self, sitting: Sitting) -> Sitting:
        entry, scan, task = sitting.case.entry, sitting.scan, self.steps.task
        if entry.row["method"] != "source":
            ends = re.findall(r"(\d+):(\d+)", entry.row["crop"])
            box = tuple(slice(int(start), int(stop)) for start, stop in ends) or whole_box(oriented_shape(scan))
            shown = as_shown(scan, task.preprocessing, "cropped" if ", cropped, " in entry.made_by else "auto")
            images, restore = self.steps.prepare(shown, box)
            sitting.layers["unadapted"] = restore(predict(self._source, images, task).logits)
        return sitting

    def _draw(self, sitting: Sitting) -> dict[str, Any]:
        return card_of(sitting.scan, sitting.layers, self.steps.task, sitting.case.allowance)

    @cached_property
    def _source(self) -> Adapter:
        model = load_model(self.model_path, self.options.constructor, **self.options.loading)
        return adapt(model, "source", device=self.options.device, precision=self.options.precision)


def _excused(step: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """The step, with an error in place of a result, and passing on that of an earlier step."""

    def excused(given: Any) -> Any:
        try:
            return given if isinstance(given, InputError) else step(given)
        except InputError as error:
            return error

    return excused
