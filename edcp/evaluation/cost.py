"""What a row costs for each case: time, passes through the network, and memory."""

import json
from pathlib import Path

import torch

from edcp.evaluation.feed import Feed
from edcp.evaluation.records import VERSION
from edcp.evaluation.scoring import device_name
from edcp.evaluation.settings import Inputs, Row, Stream
from edcp.evaluation.tuning import chosen_options
from edcp.files import write_text
from edcp.inference.case import predict
from edcp.progress import progress
from edcp.timing.memory import peak_bytes

WARM_UP_CASES = 2


def measure(name: str, row: Row, stream: Stream, inputs: Inputs, out: Path, sweep: Path | None = None) -> None:
    """Peak memory is the process's, so each row needs a fresh one.

    Nothing is read ahead or scored, since those threads would take the cores that are being timed.
    """
    with Feed([stream], inputs) as feed:
        adapter = feed.adapter(stream, row.method, chosen_options(row, sweep, stream.recipe))
        visits = feed.visits(stream)
        for visit in visits[:WARM_UP_CASES]:
            predict(adapter, feed.load(visit).images, feed.task)
        adapter.reset()
        totals = dict.fromkeys(["seconds", "forward_passes", "backward_passes"], 0.0)
        for visit in progress(visits, name, len(visits)):
            prediction = predict(adapter, feed.load(visit).images, feed.task)
            totals = {quantity: total + prediction.cost[quantity] for quantity, total in totals.items()}
    measurement = {
        "version": VERSION,
        "row": name,
        "stream": stream.name,
        "cases": len(visits),
        **{quantity: total / len(visits) for quantity, total in totals.items()},
        "parameters": adapter.parameter_count,
        "peak_mb": peak_bytes(adapter.device) / 2**20,
        "device": device_name(adapter),
        "precision": adapter.precision,
        "threads": torch.get_num_threads(),
    }
    write_text(out, json.dumps(measurement, indent=2) + "\n")
