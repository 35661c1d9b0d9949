"""Progress of long jobs: a bar on a terminal, a line now and then in a log."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")
SECONDS_BETWEEN_LINES = 10


def progress(items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import track

        yield from track(items, escape(description), total=total, console=Console(stderr=True))
        return
    started = printed = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        now = time.monotonic()
        if done == total or now - printed > SECONDS_BETWEEN_LINES:
            print(f"{description}: {done}/{total} in {now - started:.0f} s", file=sys.stderr, flush=True)
            printed = now
