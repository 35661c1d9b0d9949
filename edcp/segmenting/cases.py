"""The steps that one input goes through on each side of the network."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from edcp.errors import InputError, blamed_on
from edcp.files import file_digest, written_whole
from edcp.imaging.geometry import Box, box_sides
from edcp.imaging.masks import labels_on_grid
from edcp.imaging.preprocess import require_layout
from edcp.imaging.read import read_mask
from edcp.imaging.scan import Scan
from edcp.imaging.write import mask_suffix, write_mask, write_overlay
from edcp.inference.case import Prediction
from edcp.inference.preparation import Preparer
from edcp.segmenting.folder import OutputFolder
from edcp.segmenting.inputs import Input, fingerprint
from edcp.segmenting.ledger import Entry
from edcp.segmenting.left_out import LeftOut
from edcp.segmenting.measures import RATIO_ERROR, REFERENCE_RATIO, ratio_scores, region_scores, region_sizes
from edcp.segmenting.references import References, reference_of
from edcp.tasks import Task

MEASURES = ("dice", "hd95", "msd")


class Job(NamedTuple):
    item: Input
    entry: Entry


class Located(NamedTuple):
    job: Job
    scan: Scan
    box: Box
    shown: Scan


class Loaded(NamedTuple):
    located: Located
    images: np.ndarray
    restore: Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Steps:
    """These run in threads. `left_out` gathers what could not be used; a failure to write is raised instead."""

    task: Task
    prepare: Preparer
    folder: OutputFolder
    provenance: dict[str, str]
    overlays: bool
    references: References | None
    left_out: LeftOut

    def read(self, job: Job) -> tuple[Job, Scan | InputError]:
        try:
            scan = job.item.read(self.task.preprocessing.layout)
            with blamed_on(job.item.path):
                require_layout(scan, self.task.preprocessing)
        except InputError as error:
            return job, error
        return job, scan

    def load(self, located: Located) -> Loaded:
        with blamed_on(located.job.item.path):
            return Loaded(located, *self.prepare(located.shown, located.box))

    def finish(self, loaded: Loaded, prediction: Prediction) -> Entry:
        job, scan, box, _ = loaded.located
        if (count := prediction.logits.shape[1]) != self.task.out_channels:
            raise InputError(
                f"the model has {count} outputs, but its task's regions and activation ({self.task.activation}) need "
                f"{self.task.out_channels}: a sigmoid has one for each region, and a softmax one more"
            )
        with blamed_on(job.item.path):
            labels = loaded.restore(prediction.logits)
        earlier = self.folder.file(job.entry, "mask")
        path = self.folder.path / f"{job.entry.name}_mask{mask_suffix(scan)}"
        # An earlier mask's overlay would no longer be true.
        self.folder.file(job.entry, "overlay").unlink(missing_ok=True)
        with written_whole(path) as partial:
            write_mask(labels, scan, partial)
        if earlier != path:
            earlier.unlink(missing_ok=True)
        row = {
            "input": str(job.item.path),
            **({"series": job.item.series.uid} if job.item.series and job.item.series.uid else {}),
            "mask": path.relative_to(self.folder.path).as_posix(),
            **region_sizes(labels, scan, self.task),
            **prediction.notes,
            "crop": "" if box_sides(box).prod() == labels.size else _describe(box),
            **self.provenance,
        }
        entry = replace(job.entry, digests={"mask": file_digest(path)}, row=row, mask_fingerprint=fingerprint([path]))
        return self._add_extras(Job(job.item, entry), scan, labels)

    def lacks_extras(self, job: Job) -> bool:
        return self._lacks_overlay(job) or self._reference(job) != job.entry.scored_against

    def complete(self, job: Job) -> Entry:
        """Bring the overlay and scores of an earlier call's mask up to date. The network is not needed."""
        if self._reference(job) != job.entry.scored_against:
            scores = {"reference", *(f"{name}_{measure}" for name in self.task.regions for measure in MEASURES)}
            scores |= {REFERENCE_RATIO, RATIO_ERROR}
            job.entry.row = {column: value for column, value in job.entry.row.items() if column not in scores}
            job.entry.scored_against = []
        if not self.lacks_extras(job):
            return job.entry
        path = self.folder.file(job.entry, "mask")
        try:
            if not self.folder.has_recorded_mask(job.entry):
                raise InputError(f"{path} was edited, so its scores and overlay would not be the model's")
            scan = job.item.read(self.task.preprocessing.layout)
            with blamed_on(path):
                labels = labels_on_grid(read_mask(path), scan, self.task)
        except InputError as error:
            self.left_out.problem(job.item.path, error)
            return job.entry
        return self._add_extras(job, scan, labels)

    def _add_extras(self, job: Job, scan: Scan, labels: np.ndarray) -> Entry:
        if self._lacks_overlay(job):
            path = self.folder.file(job.entry, "overlay")
            with written_whole(path) as partial:
                write_overlay(labels, scan, self.task, partial)
            job.entry.digests["overlay"] = file_digest(path)
        if self.references and (identity := self._reference(job)) != job.entry.scored_against:
            try:
                reference = self.references.read(reference_of(identity), scan, self.task)
            except InputError as error:
                self.left_out.problem(job.item.path, f"not scored: {error}")
            else:
                job.entry.row |= {"reference": identity[0], **region_scores(labels, reference, scan, self.task)}
                job.entry.row |= ratio_scores(job.entry.row, reference, self.task)
                job.entry.scored_against = identity
        return job.entry

    def _lacks_overlay(self, job: Job) -> bool:
        return self.overlays and not self.folder.file(job.entry, "overlay").exists()

    def _reference(self, job: Job) -> list[Any]:
        """The path, age and encoding of the mask that the input should be scored against; nothing if it has none."""
        return self.references.identity(job.item) if self.references else job.entry.scored_against


def _describe(box: Box) -> str:
    return "[" + ", ".join(f"{part.start}:{part.stop}" for part in box) + "]"
