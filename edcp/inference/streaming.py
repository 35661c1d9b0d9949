"""The streaming loop, which the pipeline and `edcp segment` share."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol, TypeVar

import numpy as np

from edcp.adaptation.adapter import Adapter
from edcp.errors import InputError
from edcp.inference.case import Prediction, predict
from edcp.inference.resuming import Checkpoint
from edcp.parallel import ahead, core_count
from edcp.tasks import Task

# Cases in flight on each side of the network: enough to keep a GPU busy, few enough for whole volumes.
DEPTH = max(2, min(core_count() - 1, 6))


class HasImages(Protocol):
    @property
    def images(self) -> np.ndarray: ...


Item = TypeVar("Item")
Loaded = TypeVar("Loaded", bound=HasImages)
Result = TypeVar("Result")


def stream(
    adapter: Adapter,
    items: Iterable[Item],
    load: Callable[[Item], Loaded],
    finish: Callable[[Loaded, Prediction], Result],
    task: Task,
    skip: Callable[[Item, InputError], None] | None = None,
    checkpoint: Checkpoint | None = None,
    exact: bool = True,
) -> Iterator[Result]:
    """Yield `finish(load(item), prediction)` for each item in order; both run in threads beside the network.

    An item that cannot be loaded or predicted goes to `skip`, if given. The adapter runs ahead of the results, so
    whenever the `checkpoint` is due, they are all yielded before it is saved.
    """
    waiting = iter(items)

    def until_due(first: Item) -> Iterator[Item]:
        yield first
        while not (checkpoint and checkpoint.due) and (item := next(waiting, None)) is not None:
            yield item

    def predicted(stretch: Iterator[Item]) -> Iterator[Future[Result]]:
        for item, loading in ahead(((item, readers.submit(load, item)) for item in stretch), DEPTH):
            try:
                loaded = loading.result()
                prediction = predict(adapter, loaded.images, task, exact)
            except InputError as error:
                if skip is None:
                    raise InputError(f"{item}: {error}") from error
                skip(item, error)
            else:
                yield finishers.submit(finish, loaded, prediction)

    with ThreadPoolExecutor(DEPTH) as readers, ThreadPoolExecutor(DEPTH) as finishers:
        for first in waiting:
            for finishing in ahead(predicted(until_due(first)), DEPTH):
                yield finishing.result()
            if checkpoint and checkpoint.due:
                checkpoint.save(adapter.state_dict())
