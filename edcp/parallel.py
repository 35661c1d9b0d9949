"""Decoding on several cores. Pillow, zlib and NumPy release the interpreter's lock, so threads are enough."""

import os
from collections import deque
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from edcp.progress import progress

Item = TypeVar("Item")
Result = TypeVar("Result")


def core_count() -> int:
    """The cores that this process may use, which under a scheduler are fewer than the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_parallel(
    function: Callable[[Item], Result], items: Collection[Item], description: str, workers: int | None
) -> Iterator[Result]:
    """Results in order; with no number of `workers`, on every core that the process may use."""
    return progress(map_ahead(function, items, workers or core_count()), description, len(items))


def map_ahead(function: Callable[[Item], Result], items: Iterable[Item], workers: int) -> Generator[Result, None, None]:
    """Like `map`, in order, with only a few results waiting at any time."""
    with ThreadPoolExecutor(workers) as pool:
        for future in ahead((pool.submit(function, item) for item in items), workers):
            yield future.result()


def ahead(items: Iterable[Item], depth: int) -> Iterator[Item]:
    """The same items, drawn `depth` before they are needed."""
    waiting: deque[Item] = deque()
    for item in items:
        waiting.append(item)
        if len(waiting) > depth:
            yield waiting.popleft()
    while waiting:
        yield waiting.popleft()
