"""The cases of a stream: their order, their pixels, and the adapter that meets them."""

import random
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np

from edcp.adaptation.adapter import Adapter, adapt
from edcp.datasets.manifests.splits import read_split
from edcp.datasets.manifests.store import CaseStore
from edcp.errors import InputError
from edcp.evaluation.settings import Inputs, Stream
from edcp.networks.loading import load_model
from edcp.networks.model_file import task_of


class Visit(NamedTuple):
    """One place in a stream. Under a protocol that scores slices, each slice is a case and has a `slice_index`."""

    position: int
    round: int
    domain: str
    name: str
    slice_index: int | None

    def __str__(self) -> str:
        return self.name if self.slice_index is None else f"{self.name}#{self.slice_index}"


class Sample(NamedTuple):
    """`images` is (N, C, *size) and `labels` (N, *size)."""

    visit: Visit
    patient: str
    images: np.ndarray
    labels: np.ndarray
    spacing: tuple[float, ...] | None


class Feed(ExitStack):
    """Holds open the stores of some streams, and reads one case at a time."""

    def __init__(self, streams: list[Stream], inputs: Inputs) -> None:
        super().__init__()
        self.inputs = inputs
        domains = {domain for stream in streams for domain in stream.domains}
        self.splits = {domain: read_split(inputs.splits[domain]) for domain in domains}
        self.stores = {domain: self.enter_context(CaseStore(inputs.stores[domain])) for domain in domains}
        self.task = task_of(inputs.models[streams[0].recipe][streams[0].source])

    def adapter(self, stream: Stream, method: str, options: dict[str, Any]) -> Adapter:
        model = load_model(self.inputs.models[stream.recipe][stream.source])
        hardware: dict[str, Any] = {"device": self.inputs.device, "precision": self.inputs.precision}
        return adapt(model, method, seed=stream.seed, **hardware, **options)

    def visits(self, stream: Stream) -> list[Visit]:
        cases = [case for domain in stream.domains for case in self.cases(domain, stream)]
        if stream.mixed:
            random.Random(stream.seed).shuffle(cases)
        return [Visit(place, place // len(cases) + 1, *case) for place, case in enumerate(cases * stream.rounds)]

    def cases(self, domain: str, stream: Stream) -> list[tuple[str, str, int | None]]:
        parts = self.splits[domain]
        names = parts[stream.split]
        if not names:
            raise InputError(f"the split leaves {domain} no '{stream.split}' cases to stream")
        if stream.own and set(names) & set(parts["train"]):
            raise InputError(f"the order 'own' needs cases of {domain} that it did not train on; this split has none")
        if self.task.score_per_slice:
            return [(domain, name, index) for name in names for index in range(self.stores[domain].length(name))]
        return [(domain, name, None) for name in names]

    def load(self, visit: Visit) -> Sample:
        store, name, index = self.stores[visit.domain], visit.name, visit.slice_index
        rows, spacing = slice(None), store.spacing(name)
        if index is not None:
            rows, spacing = slice(index, index + 1), spacing and spacing[1:]
        return Sample(visit, store.patient(name), store.images(name, rows), store.labels(name, rows), spacing)
