"""One call of `edcp segment`: plan the inputs, stream them, and save as it goes."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from edcp.adaptation.adapter import Adapter, adapt
from edcp.errors import InputError, blamed_on
from edcp.inference.preparation import preparer_for
from edcp.inference.resuming import locked
from edcp.inference.streaming import DEPTH, stream
from edcp.networks.loading import load_model, model_digest
from edcp.parallel import map_ahead
from edcp.progress import progress
from edcp.segmenting.call import Options, call_name, changed_options, state_path
from edcp.segmenting.cases import Job, Located, Steps
from edcp.segmenting.finder import Finder, Framing
from edcp.segmenting.folder import OutputFolder
from edcp.segmenting.left_out import LeftOut
from edcp.segmenting.plan import plan
from edcp.segmenting.references import References
from edcp.segmenting.review.artist import Artist
from edcp.segmenting.review.page import page_written
from edcp.segmenting.state import StateFile
from edcp.segmenting.summary import SUMMARY, require_own_tables, tables_written
from edcp.tasks import Task


class Outcome(NamedTuple):
    segmented: int
    already_done: int
    problems: list[str]


def segment(model_path: Path, inputs: Sequence[Path], out: Path, options: Options) -> Outcome:
    model = load_model(model_path, options.constructor, **options.loading)
    task: Task = model.task  # type: ignore[assignment]
    adapter = adapt(model, options.method, seed=options.seed, **options.hardware, **options.method_options)
    prepare = preparer_for(model)
    provenance = {"model": model_digest(model_path, model)[:12], "method": options.method}
    del model  # the adapter has its own copy
    references = References(options.references, options.encoding, inputs) if options.references else None
    if changed := changed_options(adapter):
        provenance["options"] = changed
    provenance["precision"] = adapter.precision
    settings = [options.method, changed, options.framing, "exact" * options.exact, f"model {provenance['model']}"]
    made_by = ", ".join(filter(None, settings))
    call = call_name(made_by, inputs, options)
    with ExitStack() as stack:
        # Always the state first, so that two calls never wait for each other.
        for shared in filter(None, [options.state, out / SUMMARY]):
            stack.enter_context(locked(shared.resolve()))
        folder = OutputFolder(out, options.overwrite)
        stack.enter_context(closing(folder.ledger))
        require_own_tables(folder)
        state = StateFile(state_path(folder, call, provenance["model"], options), folder.ledger)
        state.confirm()
        state.load_into(adapter)
        steps = Steps(task, prepare, folder, provenance, options.overlays, references, left_out := LeftOut())
        page = page_written(folder, Artist(model_path, options, steps) if options.review else None)
        with page, tables_written(folder, left_out, [*inputs, *filter(None, [options.references])]):
            jobs, done = plan(inputs, steps, made_by, call, [model_path, state.state_path])
            folder.ledger.put(map_ahead(steps.complete, filter(steps.lacks_extras, done), DEPTH))
            located = _locate(jobs, steps, finder_for(task, adapter, options.framing))
            segmented = _stream(adapter, located, steps, state, options.exact)
        if not options.state:
            state.state_path.unlink(missing_ok=True)
        folder.ledger.end(call)
    return Outcome(segmented, len(done), left_out.problems)


def finder_for(task: Task, adapter: Adapter, framing: Framing = "auto") -> Finder:
    """A finder that tries its crops on the unadapted network."""

    def predict(images: np.ndarray) -> np.ndarray:
        return adapter.unadapted_regions(torch.from_numpy(images)).numpy()

    return Finder(task.preprocessing, predict, framing)


def _locate(jobs: list[Job], steps: Steps, finder: Finder) -> Iterator[Located]:
    """Decoding runs ahead in threads. The finder stays in this one, so that only one network runs at a time."""
    if not jobs:
        return
    for job, scan in progress(map_ahead(steps.read, jobs, DEPTH), "Segmenting", len(jobs)):
        if isinstance(scan, InputError):
            steps.left_out.problem(job.item.path, scan)
            continue
        try:
            with blamed_on(job.item.path):
                box = finder.box(shown := finder.shown(scan))
        except InputError as error:
            steps.left_out.problem(job.item.path, error)
        else:
            yield Located(job, scan, box, shown)


def _stream(adapter: Adapter, located: Iterator[Located], steps: Steps, state: StateFile, exact: bool) -> int:
    def skip(case: Located, error: InputError) -> None:
        steps.left_out.problem(case.job.item.path, error)

    count = 0
    for entry in stream(adapter, located, steps.load, steps.finish, steps.task, skip, state, exact):
        state.unsaved.append(entry)
        count += 1
    if state.unsaved:
        state.save(adapter.state_dict())
    return count
