"""What a record says of a stream, and of each case in it."""

import json
from typing import Any

import torch

from edcp.adaptation.adapter import Adapter
from edcp.evaluation.feed import Feed, Sample
from edcp.evaluation.metrics import score
from edcp.evaluation.records import METRICS, Record
from edcp.evaluation.settings import Stream
from edcp.imaging.masks import covered
from edcp.inference.case import Prediction, is_one_patient

DIGITS = 6


def device_name(adapter: Adapter) -> str:
    device = adapter.device
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type


def stream_record(stream: Stream, adapter: Adapter, options: dict[str, Any]) -> Record:
    return {
        "options": json.dumps(adapter.options | options, separators=(",", ":")),
        "stream": stream.name,
        "recipe": stream.recipe,
        "source": stream.source,
        "order": (" + " if stream.mixed else " > ").join(stream.domains),
        "split": stream.split,
        "seed": stream.seed,
        "device": device_name(adapter),
        "precision": adapter.precision,
    }


def case_record(feed: Feed, sample: Sample, prediction: Prediction) -> Record:
    scored = slice(None) if is_one_patient(sample.images, feed.task) else 0
    scores: Record = {}
    penalties = 0
    for index, (region, labels) in enumerate(feed.task.regions.items()):
        predicted, truth = prediction.regions[scored, index], covered(sample.labels[scored], labels)
        values = zip(METRICS, score(predicted, truth, sample.spacing), strict=True)
        scores |= {f"{metric}_{region}": round(value, DIGITS) for metric, value in values}
        penalties += bool(predicted.any() != truth.any())
    return {
        "round": sample.visit.round,
        "position": sample.visit.position,
        "domain": sample.visit.domain,
        "patient": sample.patient,
        "case": str(sample.visit),
        "unit": "mm" if sample.spacing else "px",
        **{name: _cell(value) for name, value in (prediction.cost | prediction.notes).items()},
        "penalties": penalties,
        **scores,
    }


def _cell(value: float | bool | str) -> float | str:
    return value if isinstance(value, str) else round(value, DIGITS)  # a flag becomes 0 or 1
