"""One call of `edcp segment`: plan the inputs, stream them, and save as it goes."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from edcp.adaptation.adapter import Adapter
from edcp.adaptation.wrapping import adapt
from edcp.errors import InputError, blamed_on
from edcp.inference.preparation import preparer_for
from edcp.inference.resuming import locked
from edcp.inference.streaming import DEPTH, stream
from edcp.networks.loading import load_model, model_digest
from edcp.parallel import map_ahead
from edcp.progress import progress
from edcp.segmenting.call import Options, call_name, changed_options, state_path
from edcp.segmenting.cases import Located, Steps
from edcp.segmenting.extras import Extras
from edcp.segmenting.finder import Finder, Framing
from edcp.segmenting.folder import Job, OutputFolder
from edcp.segmenting.judging import recalibrate
from edcp.segmenting.left_out import LeftOut
from edcp.segmenting.locks import admitted, turn_in
from edcp.segmenting.plan import inputs_of, plan
from edcp.segmenting.references import References
from edcp.segmenting.review.artist import Artist
from edcp.segmenting.review.page import page_written, require_own_page
from edcp.segmenting.state import StateFile
from edcp.segmenting.summary import require_own_tables, tables_written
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
    if not (part := options.part).is_whole and options.method != "source":
        provenance["part"] = str(part)
    with ExitStack() as stack:
        # Always the state first, so that two calls never wait for each other.
        if options.state:
            stack.enter_context(locked(part.own(options.state).resolve()))
        stack.enter_context(admitted(out.resolve(), part, made_by))
        with (turn := turn_in(out, part)):
            folder = OutputFolder(out, options.overwrite, task.regions if options.probabilities else ())
            stack.enter_context(closing(folder.ledger))
            require_own_tables(folder)
            if options.review:
                require_own_page(folder)
        state = StateFile(state_path(folder, call, provenance["model"], options), folder.ledger)
        state.confirm()
        state.load_into(adapter, otherwise=options.state)
        extras = Extras(task, folder, options.overlays, options.dicom_seg, references, left_out := LeftOut())
        steps = Steps(task, prepare, folder, provenance, extras, left_out)
        artist = Artist(model_path, options, steps) if options.review else None
        with _reported(steps, [*inputs, *filter(None, [options.references])], artist, turn):
            items = inputs_of(inputs, steps, [model_path, state.state_path])
            with turn:
                jobs, done = plan(items, steps, made_by, call, part)
            folder.ledger.put(map_ahead(extras.complete, filter(extras.are_lacking, done), DEPTH))
            # Left to the garbage collector after a failure, joining its threads can deadlock.
            with closing(_locate(jobs, steps, finder_for(task, adapter, options.framing))) as located:
                segmented = _stream(adapter, located, steps, state, options.exact)
            recalibrate(folder.ledger, made_by)
        if not part.is_whole:
            finished = {entry.key for entry in folder.ledger if entry.row and not entry.pending}
            count = sum(item.key in finished for item in items)
            print(f"Part {part} has ended. So far {count} of all {len(items)} inputs are done.")
        if not options.state:
            state.state_path.unlink(missing_ok=True)
        folder.ledger.end(call)
    return Outcome(segmented, len(done), left_out.problems)


@contextmanager
def _reported(
    steps: Steps, covered: Sequence[Path], artist: Artist | None, turn: AbstractContextManager[object]
) -> Iterator[None]:
    """The tables and the page follow the block, also if it breaks off. Only then does a part need its turn."""
    with ExitStack() as after:
        try:
            yield
        finally:
            after.enter_context(turn)
            after.enter_context(page_written(steps.folder, artist))
            after.enter_context(tables_written(steps.folder, steps.left_out, covered))


def finder_for(task: Task, adapter: Adapter, framing: Framing = "auto") -> Finder:
    """A finder that tries its crops on the unadapted network."""

    def predict(images: np.ndarray) -> np.ndarray:
        return adapter.unadapted_regions(torch.from_numpy(images)).numpy()

    return Finder(task.preprocessing, predict, framing)


def _locate(jobs: list[Job], steps: Steps, finder: Finder) -> Generator[Located, None, None]:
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
