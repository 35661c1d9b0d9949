"""What a row costs for each case: time, passes through the network, and memory."""

import json
from functools import partial
from pathlib import Path

import torch

from edcp.adaptation.adapter import Adapter
from edcp.evaluation.feed import Feed, Visit
from edcp.evaluation.records import COST_VERSION
from edcp.evaluation.scan_feed import feed_of
from edcp.evaluation.scoring import device_name
from edcp.evaluation.settings import Inputs, Row, Stream
from edcp.evaluation.tuning import chosen_options
from edcp.files import write_text
from edcp.inference.case import predict
from edcp.progress import progress
from edcp.timing.load import Stopwatch, paired_ratio, samples
from edcp.timing.memory import peak_bytes

WARM_UP_CASES = 2


def measure(name: str, row: Row, stream: Stream, inputs: Inputs, out: Path, sweep: Path | None = None) -> None:
    """Peak memory is the process's, so each row needs a fresh one.

    Nothing is read ahead or scored, since those threads would take the cores that are being timed. `seconds` is
    null if other work took them, and `relative`, the time over that of `source`, if no measurement of it held.
    """
    with feed_of([stream], inputs) as feed:
        adapter = feed.adapter(stream, row.method, chosen_options(row, sweep, stream.recipe))
        visits = feed.visits(stream)
        _warm_up(adapter, feed, visits)
        watch, size, threads = Stopwatch(), 0, torch.get_num_threads()
        totals = dict.fromkeys(["forward_passes", "backward_passes"], 0.0)
        for visit in progress(visits, name, len(visits)):
            images = feed.load(visit).images
            with watch.running():
                cost = predict(adapter, images, feed.task).cost
            watch.give_way()
            totals = {quantity: total + cost[quantity] for quantity, total in totals.items()}
            size += images.size
        measurement = {
            "version": COST_VERSION,
            "row": name,
            "stream": stream.name,
            "cases": len(visits),
            "seconds": watch.undisturbed and watch.seconds / len(visits),
            **{quantity: total / len(visits) for quantity, total in totals.items()},
            "parameters": adapter.parameter_count,
            "peak_mb": peak_bytes(adapter.device) / 2**20,
            "device": device_name(adapter),
            "precision": adapter.precision,
            "threads": threads,
        }
        # Only now, since a second network would count in the peak.
        pace = watch.undisturbed and watch.seconds / size
        measurement |= (
            {"relative": 1.0} if row == Row(method="source") else _against_source(adapter, pace, feed, stream)
        )
    write_text(out, json.dumps(measurement, indent=2) + "\n")


def _against_source(adapter: Adapter, pace: float | None, feed: Feed, stream: Stream) -> dict[str, float | bool | None]:
    """`pace` is the adapter's undisturbed seconds for each input value. Other users of a GPU would go unnoticed."""
    source, visits = feed.adapter(stream, "source", {}), feed.visits(stream)
    if pace and adapter.device.type == "cpu":
        _warm_up(source, feed, visits)
        watch, size = Stopwatch(), 0
        for place in samples(len(visits)):
            images = feed.load(visits[place]).images
            with watch.running():
                predict(source, images, feed.task)
            size += images.size
        if watch.undisturbed:
            return {"relative": pace / (watch.seconds / size)}
    adapter.reset()
    work, reference = (partial(predict, each, task=feed.task) for each in (adapter, source))
    ratio = paired_ratio(work, reference, lambda place: feed.load(visits[place]).images, len(visits), adapter.device)
    return {"relative": ratio, "one_thread": adapter.device.type == "cpu"}


def _warm_up(adapter: Adapter, feed: Feed, visits: list[Visit]) -> None:
    for visit in visits[:WARM_UP_CASES]:
        predict(adapter, feed.load(visit).images, feed.task)
    adapter.reset()
