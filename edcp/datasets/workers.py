"""Work on many files at once, with progress."""

from collections.abc import Callable, Collection, Iterator

from edcp.imaging.parallel import Item, Result, core_count, map_ahead
from edcp.progress import progress


def in_parallel(
    function: Callable[[Item], Result], items: Collection[Item], description: str, workers: int | None
) -> Iterator[Result]:
    """Results in order; with no number of `workers`, on every core that the process may use."""
    return progress(map_ahead(function, items, workers or core_count()), description, len(items))
