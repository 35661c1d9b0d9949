"""Deciding, before any work, which inputs are done and what the others' files will be called."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from edcp.errors import InputError
from edcp.segmenting.cases import Steps
from edcp.segmenting.folder import Job, OutputFolder
from edcp.segmenting.inputs import Input, absolute, find_inputs
from edcp.segmenting.ledger import Entry
from edcp.segmenting.outputs import map_kind
from edcp.segmenting.parts import Part
from edcp.segmenting.sequences import with_channels_joined

NO_MAPS = "its mask was made without probability maps, or they are gone; pass --overwrite to make both again"


def plan(items: list[Input], steps: Steps, made_by: str, call: str, part: Part) -> tuple[list[Job], list[Job]]:
    """The part's jobs to run, whose names are now claimed, and its jobs that an earlier call finished.

    A `call` that overwrites, and broke off, goes on with what it left pending.
    """
    folder = steps.folder
    earlier = {item: folder.ledger.get(item.key) for item in items}
    for item, entry in earlier.items():
        if entry and entry.digests and entry.made_by != made_by and not folder.overwrite:
            raise InputError(
                f"{folder.path} holds a mask of {item.path} from other settings ({entry.made_by}); "
                "choose another folder, or pass --overwrite"
            )
    if not part.is_whole:
        earlier = _share(earlier, folder, made_by, part)
        steps.left_out.of_other_parts = {str(item.path) for item in items if item not in earlier}
    resumed = folder.ledger.is_overwriting(call)

    def is_to_overwrite(entry: Entry) -> bool:
        return folder.overwrite and (not resumed or entry.pending or entry.made_by != made_by)

    jobs, done, pending = [], [], []
    for item, entry in earlier.items():
        try:
            if entry and not is_to_overwrite(entry) and folder.is_done(entry, item):
                done.append(Job(item, entry))
                if not all(folder.file(entry, map_kind(region)).exists() for region in folder.maps):
                    raise InputError(NO_MAPS)
            else:
                jobs.append(Job(item, claim := folder.claim(item, entry, made_by)))
                pending.append(replace(entry or claim, files=claim.files, maps=claim.maps, pending=True))
        except InputError as error:
            steps.left_out.problem(item.path, error)
    # Not among the settings above, since it may follow from the machine, and older folders do not say it.
    if jobs and (others := {job.entry.row.get("precision") for job in done} - {None, steps.provenance["precision"]}):
        raise InputError(
            f"{folder.path} was begun with --precision {others.pop()}; pass that, or choose another folder"
        )
    folder.ledger.put(pending, overwriting=call if folder.overwrite else "")
    return jobs, done


def _share(
    earlier: dict[Input, Entry | None], folder: OutputFolder, made_by: str, part: Part
) -> dict[Input, Entry | None]:
    """The first part to see an input claims its name, so names and rows are those of a whole call."""
    new = {}
    for item in (item for item, entry in earlier.items() if not entry):
        with suppress(InputError):  # it stays in every part, which then says what is wrong
            new[item] = replace(folder.claim(item, None, made_by), pending=True)
    folder.ledger.put(new.values())
    places = folder.ledger.places()
    return {item: entry for item, entry in (earlier | new).items() if part.includes(places.get(item.key, part.number))}


def inputs_of(paths: Sequence[Path], steps: Steps, own: Sequence[Path]) -> list[Input]:
    """The call's `own` model and state are no inputs."""
    references, outputs = steps.extras.references, steps.folder.outputs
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
    if steps.extras.dicom_seg and (others := sum(not item.series for item in items)):
        print(f"{others} of the {len(items)} inputs are not DICOM, and get no DICOM SEG.", file=sys.stderr)
    steps.left_out.taken = {str(item.path) for item in items}
    return items
