"""Streaming the cases through every method side by side, so that each is read and prepared once."""

import json
import sys
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from edcp.adaptation.adapter import Adapter
from edcp.comparing.cases import Cases, Labelled
from edcp.datasets.manifests.manifest import Case
from edcp.errors import InputError, blamed_on
from edcp.inference.case import Prediction, predict
from edcp.inference.preparation import Prepared, Preparer
from edcp.inference.resuming import Checkpoint
from edcp.inference.streaming import DEPTH
from edcp.parallel import map_ahead
from edcp.progress import progress
from edcp.segmenting.finder import Finder
from edcp.segmenting.left_out import LeftOut
from edcp.segmenting.measures import ratio_scores, region_scores, region_sizes

BASELINE = "source"


class Contest:
    """`adapters` begin with the baseline's. `dropped` says why a method gave up on the way."""

    def __init__(self, cases: Cases, adapters: dict[str, Adapter], prepare: Preparer, finder: Finder) -> None:
        self.cases, self.adapters, self.prepare, self.finder = cases, adapters, prepare, finder
        self.rows: list[dict[str, Any]] = []
        self.dropped: dict[str, str] = {}
        self.left_out, self._done = LeftOut(), 0

    def run(self, checkpoint: Checkpoint) -> None:
        """Goes on from the checkpoint, if there is one."""
        if checkpoint.state_path.exists():
            self._load(checkpoint)
        waiting = self.cases.listed[self._done :]
        with closing(map_ahead(self.cases.read, waiting, DEPTH)) as read:
            for labelled, case in zip(progress(read, "Comparing", len(waiting)), waiting, strict=True):
                try:
                    self.rows += self._rows_of(case, labelled)
                except InputError as error:
                    self.left_out.problem(case.image, error)
                self._done += 1
                if checkpoint.due:
                    self._save(checkpoint)
        self.rows = [row for row in self.rows if row["method"] not in self.dropped]

    def _rows_of(self, case: Case, labelled: Labelled | InputError) -> list[dict[str, Any]]:
        if isinstance(labelled, InputError):
            raise labelled
        with blamed_on(case.image):
            prepared = self.prepare(shown := self.finder.shown(labelled.scan), self.finder.box(shown))
        score = partial(self._score, case, labelled, prepared)
        return list(map_ahead(score, self._predictions(prepared.images), DEPTH))

    def _predictions(self, images: np.ndarray) -> Iterator[tuple[str, Prediction]]:
        """A case that the baseline refuses is left out before any method has learned from it."""
        for name, adapter in list(self.adapters.items()):
            try:
                yield name, predict(adapter, images.copy(), self.cases.task)
            except InputError as error:
                if name == BASELINE:
                    raise
                self.dropped[name] = str(error)
                del self.adapters[name]

    def _score(
        self, case: Case, labelled: Labelled, prepared: Prepared, made: tuple[str, Prediction]
    ) -> dict[str, Any]:
        (scan, reference), (method, prediction), task = labelled, made, self.cases.task
        with blamed_on(case.image):
            labels = prepared.restore(prediction.logits)
        return {
            "method": method,
            "input": str(case.image),
            "reference": str(case.mask),
            "domain": case.domain,
            "patient": case.patient,
            **region_scores(labels, reference, scan, task),
            **(sizes := region_sizes(labels, scan, task)),
            **ratio_scores(sizes, reference, task),
            "seconds": prediction.cost["seconds"],
        }

    def _save(self, checkpoint: Checkpoint) -> None:
        states = {name: adapter.state_dict() for name, adapter in self.adapters.items()}
        tensors = {json.dumps([name, key]): tensor for name in states for key, tensor in states[name].items()}
        results = [self._done, self.rows, self.dropped, list(self.left_out.omissions)]
        checkpoint.write(tensors, {"results": json.dumps(results)})

    def _load(self, checkpoint: Checkpoint) -> None:
        tensors, notes = checkpoint.read()
        self._done, self.rows, self.dropped, omissions = json.loads(notes["results"])
        print(f"Going on after case {self._done}.", file=sys.stderr)
        for path, reason, _ in omissions:
            self.left_out.problem(Path(path), reason)
        self.adapters = {name: adapter for name, adapter in self.adapters.items() if name not in self.dropped}
        keys = [(json.loads(key), tensor) for key, tensor in tensors.items()]
        for name, adapter in self.adapters.items():
            adapter.load_state_dict({key: tensor for (owner, key), tensor in keys if owner == name})
