"""Deciding, before any work, which inputs are done and what the others' files will be called."""

from collections.abc import Sequence
from pathlib import Path

from edcp.errors import InputError
from edcp.segmenting.cases import Job, Steps
from edcp.segmenting.inputs import Input, find_inputs


def plan(paths: Sequence[Path], steps: Steps, made_by: str) -> tuple[list[Job], list[Job]]:
    """The jobs to run, whose names are now claimed, and the jobs that an earlier call finished."""
    folder = steps.folder
    items = _inputs(paths, steps)
    if steps.references:
        steps.references.prepare(items, steps.task)
    earlier = [folder.ledger.get(item.key) for item in items]
    for item, entry in zip(items, earlier, strict=True):
        if entry and entry.digests and entry.made_by != made_by and not folder.overwrite:
            raise InputError(
                f"{folder.path} holds a mask of {item.path} from other settings ({entry.made_by}); "
                "choose another folder, or pass --overwrite"
            )
    jobs, done = [], []
    for item, entry in zip(items, earlier, strict=True):
        try:
            if entry and folder.is_done(entry, item):
                done.append(Job(item, entry))
            else:
                jobs.append(Job(item, folder.claim(item, entry, made_by)))
        except InputError as error:
            steps.problems.report(error)
    known = {entry.key for entry in earlier if entry}
    folder.ledger.put(job.entry for job in jobs if job.entry.key not in known)
    return jobs, done


def _inputs(paths: Sequence[Path], steps: Steps) -> list[Input]:
    is_reference = steps.references.recogniser(paths) if steps.references else lambda _: False
    items = find_inputs(paths, lambda file: steps.folder.is_output(file) or is_reference(file))
    if not items:
        raise InputError(f"no PNG, JPEG, TIFF, BMP, NIfTI or DICOM scan to segment in {', '.join(map(str, paths))}")
    return items
