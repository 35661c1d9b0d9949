"""The steps that one input goes through on each side of the network."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edcp.errors import InputError, blamed_on
from edcp.files import file_digest, written_whole
from edcp.imaging.geometry import Box, box_sides
from edcp.imaging.preprocess import require_layout
from edcp.imaging.restore import Restore
from edcp.imaging.scan import Scan
from edcp.imaging.write import mask_suffix, write_mask
from edcp.inference.case import Prediction
from edcp.inference.preparation import Preparer
from edcp.segmenting.extras import Extras
from edcp.segmenting.folder import Job, OutputFolder
from edcp.segmenting.inputs import fingerprint
from edcp.segmenting.judging import with_disc_check
from edcp.segmenting.ledger import Entry
from edcp.segmenting.left_out import LeftOut
from edcp.segmenting.measures import region_sizes
from edcp.segmenting.outputs import map_kind
from edcp.tasks import Task


class Located(NamedTuple):
    job: Job
    scan: Scan
    box: Box
    shown: Scan


class Loaded(NamedTuple):
    located: Located
    images: np.ndarray
    restore: Restore


@dataclass(frozen=True)
class Steps:
    """These run in threads. `left_out` gathers what could not be used; a failure to write is raised instead."""

    task: Task
    prepare: Preparer
    folder: OutputFolder
    provenance: dict[str, str]
    extras: Extras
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
        self.folder.remove_all_but_mask(job.entry)  # they would no longer be true
        with written_whole(path) as partial:
            write_mask(labels, scan, partial)
        if earlier != path:
            earlier.unlink(missing_ok=True)
        sizes = region_sizes(labels, scan, self.task)
        assessment = with_disc_check(prediction.assessment, sizes)
        row = {
            "input": str(job.item.path),
            **({"series": job.item.series.uid} if job.item.series and job.item.series.uid else {}),
            "mask": path.relative_to(self.folder.path).as_posix(),
            **sizes,
            **prediction.notes,
            **assessment.notes,
            "crop": "" if box_sides(box).prod() == labels.size else _describe(box),
            **self.provenance,
        }
        entry = replace(job.entry, digests={"mask": file_digest(path)}, row=row, mask_fingerprint=fingerprint([path]))
        entry.maps, entry.assessment = self.folder.maps, asdict(assessment)
        maps = _named_for(job.item.path, loaded.restore.probabilities, prediction.logits)
        for region, values in zip(entry.maps, maps, strict=False):
            with self.folder.writing(entry, map_kind(region), mask_suffix(scan)) as partial:
                write_mask(values, scan, partial, is_probability=True)
        return self.extras.add(Job(job.item, entry), scan, labels)


def _named_for(
    path: Path, maps: Callable[[np.ndarray], Iterator[np.ndarray]], logits: np.ndarray
) -> Iterator[np.ndarray]:
    """No work is done until a map is asked for. A failure to make one names the input."""
    with blamed_on(path):
        yield from maps(logits)


def _describe(box: Box) -> str:
    return "[" + ", ".join(f"{part.start}:{part.stop}" for part in box) + "]"
