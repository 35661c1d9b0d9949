"""What is made from a finished mask, in its own call or a later one: an overlay, a DICOM SEG, and scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from edcp.errors import InputError, blamed_on
from edcp.imaging.masks import labels_on_grid
from edcp.imaging.read import read_mask
from edcp.imaging.scan import Scan
from edcp.imaging.write import write_overlay
from edcp.segmenting.folder import Job, OutputFolder
from edcp.segmenting.ledger import Entry
from edcp.segmenting.left_out import LeftOut
from edcp.segmenting.measures import RATIO_ERROR, REFERENCE_RATIO, ratio_scores, region_scores
from edcp.segmenting.references import References, reference_of
from edcp.tasks import Task

MEASURES = ("dice", "hd95", "msd")


@dataclass(frozen=True)
class Extras:
    task: Task
    folder: OutputFolder
    overlays: bool
    dicom_seg: bool
    references: References | None
    left_out: LeftOut

    def are_lacking(self, job: Job) -> bool:
        return bool(self._lacking_files(job)) or self._reference(job) != job.entry.scored_against

    def complete(self, job: Job) -> Entry:
        """Bring those of an earlier call's mask up to date. The network is not needed."""
        if self._reference(job) != job.entry.scored_against:
            scores = {"reference", *(f"{name}_{measure}" for name in self.task.regions for measure in MEASURES)}
            scores |= {REFERENCE_RATIO, RATIO_ERROR}
            job.entry.row = {column: value for column, value in job.entry.row.items() if column not in scores}
            job.entry.scored_against = []
        if not self.are_lacking(job):
            return job.entry
        path = self.folder.file(job.entry, "mask")
        try:
            if not self.folder.has_recorded_mask(job.entry):
                raise InputError(f"{path} was edited, so its scores, overlay and DICOM SEG would not be the model's")
            scan = job.item.read(self.task.preprocessing.layout)
            with blamed_on(path):
                labels = labels_on_grid(read_mask(path), scan, self.task)
        except InputError as error:
            self.left_out.problem(job.item.path, error)
            return job.entry
        return self.add(job, scan, labels)

    def add(self, job: Job, scan: Scan, labels: np.ndarray) -> Entry:
        lacking = self._lacking_files(job)
        if "overlay" in lacking:
            with self.folder.writing(job.entry, "overlay") as partial:
                write_overlay(labels, scan, self.task, partial)
        if "seg" in lacking:
            self._add_segmentation(job, scan, labels)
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

    def _add_segmentation(self, job: Job, scan: Scan, labels: np.ndarray) -> None:
        from edcp.imaging.dicom_seg.writing import segmentation_of

        assert job.item.series
        made_by = "edcp, model {model}, {method}".format_map(job.entry.row)
        try:
            with blamed_on(job.item.path):
                segmentation = segmentation_of(labels, scan, job.item.series, self.task, made_by)
        except InputError as error:
            self.left_out.problem(job.item.path, f"no DICOM SEG: {str(error).removeprefix(f'{job.item.path}: ')}")
            return
        with self.folder.writing(job.entry, "seg") as partial:
            segmentation.save_as(partial, enforce_file_format=True)

    def _lacking_files(self, job: Job) -> list[str]:
        wanted = {"overlay": self.overlays, "seg": self.dicom_seg and job.item.series}
        return [kind for kind in wanted if wanted[kind] and not self.folder.file(job.entry, kind).exists()]

    def _reference(self, job: Job) -> list[Any]:
        """The identity of the mask that the input should be scored against; nothing if it has none."""
        return self.references.identity(job.item) if self.references else job.entry.scored_against
