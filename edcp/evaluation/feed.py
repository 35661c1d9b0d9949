"""The cases of a stream: their order, their pixels, and the adapter that meets them."""

import random
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any, NamedTuple, TypeVar

import numpy as np
from torch import nn

from edcp.adaptation.adapter import Adapter
from edcp.adaptation.wrapping import adapt
from edcp.datasets.manifests.splits import read_split
from edcp.datasets.manifests.store import CaseStore
from edcp.errors import InputError
from edcp.evaluation.settings import Inputs, Stream
from edcp.inference import streaming
from edcp.inference.case import Prediction
from edcp.networks.loading import load_model
from edcp.networks.model_file import task_of

Result = TypeVar("Result")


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
    """`images` is (N, C, *size) and `labels` (N, *size).

    Labels on the scan's own grid come with `restore`, which turns logits into the pixels and regions on that grid.
    """

    visit: Visit
    patient: str
    images: np.ndarray
    labels: np.ndarray
    spacing: tuple[float, ...] | None
    restore: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]] | None = None


class Feed(ExitStack):
    """Holds open the stores of some streams, and reads one case at a time."""

    def __init__(self, streams: list[Stream], inputs: Inputs) -> None:
        super().__init__()
        self.inputs = inputs
        domains = {domain for stream in streams for domain in stream.domains}
        self.splits = {domain: read_split(inputs.splits[domain]) for domain in domains}
        self._open(streams[0])

    def _open(self, first: Stream) -> None:
        self.files = {domain: self.inputs.stores[domain] for domain in self.splits}
        self.stores = {domain: self.enter_context(CaseStore(file)) for domain, file in self.files.items()}
        self.task = task_of(self.inputs.models[first.recipe][first.source])

    def _model(self, stream: Stream) -> nn.Module:
        options = self.inputs.loading.get(stream.source, {})
        return load_model(self.inputs.models[stream.recipe][stream.source], **options)

    def adapter(self, stream: Stream, method: str, options: dict[str, Any]) -> Adapter:
        hardware: dict[str, Any] = {"device": self.inputs.device, "precision": self.inputs.precision}
        return adapt(self._model(stream), method, seed=stream.seed, **hardware, **options)

    def stream(
        self, adapter: Adapter, visits: list[Visit], finish: Callable[[Sample, Prediction], Result], **options: Any
    ) -> Iterator[Result]:
        """`finish` gets each sample and its prediction on one grid."""
        return streaming.stream(adapter, visits, self.load, finish, self.task, **options)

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
