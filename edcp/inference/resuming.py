"""Going on after a kill.

Results are stored first, but count only once the adapter's state after them has arrived as a whole file.
"""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from edcp.errors import InputError
from edcp.files import writing, written_whole

SHORTEST_INTERVAL, LONGEST_INTERVAL = 5.0, 300.0
WORK_PER_PAUSE = 30


class Checkpoint:
    """The file that holds an adapter's state, and the time to write it again. A subclass ties its results to it."""

    def __init__(self, state_path: Path) -> None:
        self.state_path = state_path
        self._deadline = time.monotonic() + SHORTEST_INTERVAL

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._deadline

    def save(self, state: dict[str, Tensor]) -> None:
        """Store the results so far, and then call `write` with the state after them."""
        raise NotImplementedError

    def read(self) -> tuple[dict[str, Tensor], dict[str, str]]:
        """The state and its notes."""
        try:
            with safe_open(self.state_path, "pt") as file:
                return {name: file.get_tensor(name) for name in file.keys()}, file.metadata() or {}  # noqa: SIM118
        except (SafetensorError, OSError) as error:
            raise InputError(f"{self.state_path} is not a whole state file ({error})") from error

    def write(
        self,
        state: dict[str, Tensor],
        notes: dict[str, str] | None = None,
        announce: Callable[[Path], None] = lambda _: None,
    ) -> None:
        """`announce` is shown the new file just before it takes the place of the last."""
        with written_whole(self.state_path) as partial:
            save_file(state, partial, notes)
            announce(partial)
        # Large cases and large states make for long pauses, which must stay a small share of the job.
        now = time.monotonic()
        self._deadline = now + min(max(WORK_PER_PAUSE * (now - self._deadline), SHORTEST_INTERVAL), LONGEST_INTERVAL)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Take turns with other processes. The system drops the lock of one that is killed."""
    lock = FileLock(path.with_name(f".{path.name}.lock"))
    with writing(path):
        try:
            lock.acquire(timeout=0)
        except Timeout:
            print(f"Waiting for another process to finish with {path}", file=sys.stderr, flush=True)
            lock.acquire()
    try:
        yield
    finally:
        lock.release()
