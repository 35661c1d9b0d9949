"""One call of `edcp segment`: plan the inputs, stream them, and save as it goes."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from edcp.adaptation.adapter import Adapter, adapt
from edcp.adaptation.catalogue import DEFAULT_METHOD
from edcp.errors import InputError, blamed_on
from edcp.files import file_digest
from edcp.inference.preparation import preparer_for
from edcp.inference.streaming import DEPTH, stream
from edcp.networks.model_file import load_model
from edcp.parallel import map_ahead
from edcp.progress import progress
from edcp.segmenting.cases import Job, Located, Problems, Steps
from edcp.segmenting.finder import Finder, Framing
from edcp.segmenting.folder import OutputFolder
from edcp.segmenting.ledger import Ledger
from edcp.segmenting.plan import plan
from edcp.segmenting.references import References
from edcp.segmenting.state import load_state, locked, save_state
from edcp.tasks import Task

SECONDS_BETWEEN_SAVES = 20


@dataclass(frozen=True)
class Options:
    method: str = DEFAULT_METHOD
    state: Path | None = None
    overlays: bool = False
    references: Path | None = None
    encoding: str | None = None
    framing: Framing = "auto"
    overwrite: bool = False
    constructor: str | None = None
    seed: int = 0
    device: str | None = None
    precision: str = "auto"


class Outcome(NamedTuple):
    segmented: int
    already_done: int
    problems: list[str]


def segment(model_path: Path, inputs: Sequence[Path], out: Path, options: Options) -> Outcome:
    model = load_model(model_path, options.constructor)
    task: Task = model.task  # type: ignore[assignment]
    adapter = adapt(model, options.method, seed=options.seed, device=options.device, precision=options.precision)
    prepare = preparer_for(model)
    del model  # the adapter has its own copy
    references = References(options.references, options.encoding) if options.references else None
    provenance = {"model": file_digest(model_path)[:12], "method": options.method}
    with ExitStack() as stack:
        # Always the state first, so that two calls never wait for each other.
        for shared in filter(None, [options.state, out / "summary.csv"]):
            stack.enter_context(locked(shared.resolve()))
        folder = OutputFolder(out, task.preprocessing.layout != "picture", options.overwrite)
        stack.enter_context(closing(folder.ledger))
        folder.require_own_summary()
        # Without --state, one is kept for as long as the call is unfinished.
        state = options.state.resolve() if options.state else folder.path / _resume_name(provenance, options)
        if options.overwrite and not options.state:
            state.unlink(missing_ok=True)
        if state.exists():
            load_state(adapter, state)
        folder.ledger.confirm(file_digest(state) if state.exists() else "")
        steps = Steps(task, prepare, folder, provenance, options.overlays, references, Problems())
        jobs, done = plan(inputs, steps, f"{options.method}, {options.framing}, model {provenance['model']}")
        stack.callback(folder.write_summary)
        folder.ledger.put(map_ahead(steps.complete, filter(steps.lacks_extras, done), DEPTH))
        located = _locate(jobs, steps, finder_for(task, adapter, options.framing))
        segmented = _stream(adapter, located, steps, folder.ledger, state)
        if not options.state:
            state.unlink(missing_ok=True)
    return Outcome(segmented, len(done), steps.problems)


def finder_for(task: Task, adapter: Adapter, framing: Framing = "auto") -> Finder:
    """A finder that tries its crops on the unadapted network."""

    def predict(images: np.ndarray) -> np.ndarray:
        return adapter.unadapted_regions(torch.from_numpy(images)).numpy()

    return Finder(task.preprocessing, predict, framing)


def _resume_name(provenance: dict[str, str], options: Options) -> str:
    return f".resume.{provenance['model']}.{options.method}.{options.seed}.safetensors"


def _locate(jobs: list[Job], steps: Steps, finder: Finder) -> Iterator[Located]:
    """Decoding runs ahead in threads. The finder stays in this one, so that only one network runs at a time."""
    if not jobs:
        return
    for job, scan in progress(map_ahead(steps.read, jobs, DEPTH), "Segmenting", len(jobs)):
        if isinstance(scan, InputError):
            steps.problems.report(scan)
            continue
        try:
            with blamed_on(job.item.path):
                box = finder.box(scan)
        except InputError as error:
            steps.problems.report(error)
        else:
            yield Located(job, scan, box)


def _stream(adapter: Adapter, located: Iterator[Located], steps: Steps, ledger: Ledger, state: Path) -> int:
    def skip(case: Located, error: InputError) -> None:
        path = case.job.item.path
        steps.problems.report(f"{path}: {str(error).removeprefix(f'{path}: ')}")

    count = 0
    for chunk in _timed_chunks(located):
        entries = list(stream(adapter, chunk, steps.load, steps.finish, steps.task, skip))
        ledger.confirm(save_state(adapter, state, partial(ledger.put_waiting, entries)))
        count += len(entries)
    return count


def _timed_chunks(items: Iterator[Located]) -> Iterator[Iterable[Located]]:
    def chunk(first: Located) -> Iterator[Located]:
        end = time.monotonic() + SECONDS_BETWEEN_SAVES
        yield first
        while time.monotonic() < end and (item := next(items, None)):
            yield item

    return map(chunk, items)
