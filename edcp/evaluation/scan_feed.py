"""The cases of networks that bring their own preprocessing. They are scored on each scan's own grid."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from edcp.adaptation.adapter import Adapter
from edcp.datasets.manifests.manifest import Case, read_manifest
from edcp.errors import blamed_on
from edcp.evaluation.feed import Feed, Result, Sample, Visit
from edcp.evaluation.settings import Inputs, Stream
from edcp.imaging.channels import read_channels
from edcp.imaging.geometry import oriented, oriented_spacing
from edcp.imaging.masks import covered, labels_on_grid
from edcp.imaging.preprocess import crop_box, require_layout
from edcp.imaging.read import read_mask
from edcp.imaging.scan import Scan
from edcp.inference.case import Prediction
from edcp.inference.preparation import preparer_for
from edcp.tasks import Task


class Reader:
    """Reads labelled cases for one model. `scored` is the task that their masks belong to."""

    def __init__(self, model: nn.Module, scored: Task) -> None:
        self.own: Task = vars(model)["task"]
        self.scored, self.prepare = scored, preparer_for(model)

    def sample(self, visit: Visit, case: Case) -> Sample:
        settings = self.own.preprocessing
        scan = read_channels(case.images, settings.layout)
        with blamed_on(case.mask):
            labels = oriented(labels_on_grid(read_mask(case.mask), scan, self.scored), scan.affine)
        with blamed_on(case.image):
            require_layout(scan, settings)
            prepared = self.prepare(scan, crop_box(labels.shape, settings, labels))

        def restore(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            found = self._rows(oriented(prepared.restore(logits), scan.affine))
            regions = [covered(found, self.own.regions[name]) for name in self.scored.regions]
            return self._pixels(scan), np.stack(regions, axis=1)

        spacing = oriented_spacing(scan)
        millimetres = None if spacing is None else tuple(spacing.tolist())
        return Sample(visit, case.patient, prepared.images, self._rows(labels), millimetres, restore)

    def _rows(self, array: np.ndarray) -> np.ndarray:
        return array if self.own.preprocessing.layout == "slices" else array[None]

    def _pixels(self, scan: Scan) -> np.ndarray:
        """A volume is shown by its first channel."""
        return self._rows(oriented(scan.channels[0], scan.affine))[:, None] if scan.is_volume else scan.channels[None]


@dataclass(frozen=True)
class Restored(Prediction):
    on_grid: np.ndarray

    @property
    def regions(self) -> np.ndarray:
        return self.on_grid


class ScanFeed(Feed):
    """Gives each case as the model of the latest `adapter` takes it."""

    def _open(self, first: Stream) -> None:
        assert self.inputs.scans is not None
        manifest, self.scored = self.inputs.scans
        self.task = self.scored.model_copy(update={"score_per_slice": False})
        self.files: dict[str, Path] = dict.fromkeys(self.splits, manifest)
        self.listed = {(case.domain, case.name): case for case in read_manifest(manifest)}

    def _model(self, stream: Stream) -> nn.Module:
        model = super()._model(stream)
        self.reader = Reader(model, self.scored)
        self.task = self.reader.own.model_copy(update={"regions": self.scored.regions, "score_per_slice": False})
        return model

    def load(self, visit: Visit) -> Sample:
        return self.reader.sample(visit, self.listed[visit.domain, visit.name])

    def stream(
        self, adapter: Adapter, visits: list[Visit], finish: Callable[[Sample, Prediction], Result], **options: Any
    ) -> Iterator[Result]:
        def on_the_scan(sample: Sample, prediction: Prediction) -> Result:
            assert sample.restore is not None
            pixels, regions = sample.restore(prediction.logits)
            return finish(sample._replace(images=pixels), Restored(**vars(prediction), on_grid=regions))

        return super().stream(adapter, visits, on_the_scan, **options)


def feed_of(streams: list[Stream], inputs: Inputs) -> Feed:
    return (ScanFeed if inputs.scans else Feed)(streams, inputs)
