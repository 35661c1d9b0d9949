"""Deciding, before any work, which inputs are done and what the others' files will be called."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from edcp.errors import InputError
from edcp.segmenting.cases import Job, Steps
from edcp.segmenting.inputs import Input, absolute, find_inputs
from edcp.segmenting.ledger import Entry
from edcp.segmenting.sequences import with_channels_joined


def plan(
    paths: Sequence[Path], steps: Steps, made_by: str, call: str, own: Sequence[Path]
) -> tuple[list[Job], list[Job]]:
    """The jobs to run, whose names are now claimed, and the jobs that an earlier call finished.

    A `call` that overwrites, and broke off, goes on with what it left pending. Its `own` model and state are no inputs.
    """
    folder = steps.folder
    items = _inputs(paths, steps, own)
    steps.left_out.taken = {str(item.path) for item in items}
    earlier = [folder.ledger.get(item.key) for item in items]
    for item, entry in zip(items, earlier, strict=True):
        if entry and entry.digests and entry.made_by != made_by and not folder.overwrite:
            raise InputError(
                f"{folder.path} holds a mask of {item.path} from other settings ({entry.made_by}); "
                "choose another folder, or pass --overwrite"
            )
    resumed = folder.ledger.is_overwriting(call)

    def is_to_overwrite(entry: Entry) -> bool:
        return folder.overwrite and (not resumed or entry.pending or entry.made_by != made_by)

    jobs, done, pending = [], [], []
    for item, entry in zip(items, earlier, strict=True):
        try:
            if entry and not is_to_overwrite(entry) and folder.is_done(entry, item):
                done.append(Job(item, entry))
            else:
                jobs.append(Job(item, claim := folder.claim(item, entry, made_by)))
                pending.append(replace(entry or claim, files=claim.files, pending=True))
        except InputError as error:
            steps.left_out.problem(item.path, error)
    # Not among the settings above, since it may follow from the machine, and older folders do not say it.
    if jobs and (others := {job.entry.row.get("precision") for job in done} - {None, steps.provenance["precision"]}):
        raise InputError(
            f"{folder.path} was begun with --precision {others.pop()}; pass that, or choose another folder"
        )
    folder.ledger.put(pending, overwriting=call if folder.overwrite else "")
    return jobs, done


def _inputs(paths: Sequence[Path], steps: Steps, own: Sequence[Path]) -> list[Input]:
    references, outputs = steps.references, steps.folder.outputs
    spellings = tuple(f"{spelled(path)}/" for path in own for spelled in (absolute, Path.resolve))

    def why_excluded(file: Path) -> str:
        if f"{file}/".startswith(spellings):
            return "the model or its state"
        if outputs.includes(file):
            return "a mask or overlay that edcp wrote"
        return "a reference mask" if references and references.pairing.is_mask(file) else ""

    items = find_inputs(paths, why_excluded, steps.left_out)
    items = with_channels_joined(items, steps.task.preprocessing.channel_names, steps.left_out)
    if items and references:
        items = references.pair(items, outputs, steps.left_out, steps.task)
    if not items:
        raise InputError("\n".join([f"no scan to segment in {', '.join(map(str, paths))}", *steps.left_out.overview()]))
    return items
