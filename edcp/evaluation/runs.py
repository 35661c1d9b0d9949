"""The jobs that stream cases into a record, and go on from their last checkpoint if they were killed."""

import hashlib
import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch

from edcp.adaptation.options import method_and_options
from edcp.evaluation import records
from edcp.evaluation.feed import Feed
from edcp.evaluation.journal import Journal
from edcp.evaluation.records import Record, csv_line
from edcp.evaluation.scan_feed import feed_of
from edcp.evaluation.scoring import case_record, stream_record
from edcp.evaluation.settings import Inputs, Row, Stream
from edcp.evaluation.tuning import chosen_options
from edcp.files import file_digest
from edcp.hardware import choose_device, choose_precision
from edcp.progress import progress
from edcp.quality.assessment import unassessed


class Work(NamedTuple):
    """Streams that can share one adapter."""

    model: Path
    options: dict[str, Any]
    streams: list[Stream]


def run_streams(
    name: str, row: Row, streams: list[Stream], inputs: Inputs, out: Path, code: str = "", sweep: Path | None = None
) -> None:
    """Record the row on each stream. A swept row takes its best setting from the record `sweep`."""
    work = [
        Work(model, chosen_options(row, sweep, group[0].recipe), group) for model, group in by_model(streams, inputs)
    ]
    run(name, row.method, work, inputs, out, code)


def run_sweep(name: str, row: Row, streams: list[Stream], inputs: Inputs, out: Path, code: str = "") -> None:
    """Record every setting of the row's grid on each stream."""
    work = [Work(model, options, group) for model, group in by_model(streams, inputs) for options in row.candidates()]
    run(name, row.method, work, inputs, out, code)


def by_model(streams: list[Stream], inputs: Inputs) -> list[tuple[Path, list[Stream]]]:
    groups: dict[tuple[str, str], list[Stream]] = {}
    for stream in streams:
        groups.setdefault((stream.recipe, stream.source), []).append(stream)
    return [(inputs.models[recipe][source], group) for (recipe, source), group in groups.items()]


def run(name: str, method: str, work: list[Work], inputs: Inputs, out: Path, code: str) -> None:
    streams = [stream for each in work for stream in each.streams]
    checkpoints = {model: file_digest(model)[:16] for model in {each.model for each in work}}
    with feed_of(streams, inputs) as feed:
        notes = [*unassessed(list(feed.task.regions)).notes, *method_and_options(method, {})[0].notes]
        columns = records.columns(feed.task.regions, notes)
        plan = [[checkpoints[each.model], each.options, [stream.name for stream in each.streams]] for each in work]
        key = resume_key([name, method, plan, columns, code], feed)
        with Journal(out, key, csv_line(columns)) as journal:
            remaining = sum(len(feed.visits(stream)) for stream in streams) - journal.done
            shared: Record = {"version": records.VERSION, "row": name, "method": method}
            for record in progress(unfinished(method, work, feed, journal, checkpoints), name, remaining):
                journal.append(csv_line(map((shared | record).get, columns)))


def resume_key(job: list[Any], feed: Feed) -> str:
    """Stores can be tens of gigabytes, so they are known by size and time: a copied one just starts the job anew."""
    stores = {domain: file.stat() for domain, file in feed.files.items()}
    data = {domain: [store.st_size, store.st_mtime_ns, feed.splits[domain]] for domain, store in stores.items()}
    device = choose_device(feed.inputs.device)
    machine = [device.type, choose_precision(feed.inputs.precision, device), torch.__version__]
    return hashlib.sha256(json.dumps([records.VERSION, job, data, machine], sort_keys=True).encode()).hexdigest()


def unfinished(
    method: str, work: list[Work], feed: Feed, journal: Journal, checkpoints: dict[Path, str]
) -> Iterator[Record]:
    """The records that the journal lacks. Each must be appended to it before the next is asked for."""
    to_skip = journal.done
    for model, options, streams in work:
        adapter = None
        for stream in streams:
            visits = feed.visits(stream)
            start, to_skip = min(to_skip, len(visits)), max(to_skip - len(visits), 0)
            if start == len(visits):
                continue
            if adapter is None:
                adapter = feed.adapter(stream, method, options)
            else:
                adapter.reset(seed=stream.seed)
            if start:
                adapter.load_state_dict(journal.state)
            shared = stream_record(stream, adapter, options) | {"checkpoint": checkpoints[model]}
            finish = partial(case_record, feed)
            for record in feed.stream(adapter, visits[start:], finish, checkpoint=journal):
                yield shared | record
