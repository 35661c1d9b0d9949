"""The streaming loop, which the pipeline and `edcp segment` share."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol, TypeVar

import numpy as np

from edcp.adaptation.adapter import Adapter
from edcp.errors import InputError
from edcp.inference.case import Prediction, predict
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
) -> Iterator[Result]:
    """Yield `finish(load(item), prediction)` for each item in order; both run in threads beside the network.

    The adapter runs ahead of the results, so its state matches them only once they are all taken. To save it on the
    way, let `items` end early and call again. An item that cannot be loaded or predicted goes to `skip`, if given.
    """
    with ThreadPoolExecutor(DEPTH) as readers, ThreadPoolExecutor(DEPTH) as finishers:

        def predicted() -> Iterator[Future[Result]]:
            for item, loading in ahead(((item, readers.submit(load, item)) for item in items), DEPTH):
                try:
                    loaded = loading.result()
                    prediction = predict(adapter, loaded.images, task)
                except InputError as error:
                    if skip is None:
                        raise InputError(f"{item}: {error}") from error
                    skip(item, error)
                else:
                    yield finishers.submit(finish, loaded, prediction)

        for finishing in ahead(predicted(), DEPTH):
            yield finishing.result()
