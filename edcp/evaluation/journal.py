"""A job's rows so far and the adapter's state after them, kept so that a killed job can go on."""

import fcntl
import json
import os
import shutil
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Self, TypeVar

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from edcp.files import written_whole

SHORTEST_INTERVAL, LONGEST_INTERVAL = 5.0, 300.0
WORK_PER_PAUSE = 30
Item = TypeVar("Item")


class Journal:
    """Rows are appended to a hidden file beside `out`. Each checkpoint says how many of its bytes count.

    A checkpoint is used only under the same `key`. The rows become `out` when the block ends without an error.
    """

    def __init__(self, out: Path, key: str, header: str) -> None:
        self.out, self.key, self.header = out, key, header
        self.rows_path = out.with_name(f".resume.{out.name}.rows")
        self.state_path = out.with_name(f".resume.{out.name}.state")
        self.done = 0
        self.state: dict[str, torch.Tensor] = {}
        self.deadline = time.monotonic() + SHORTEST_INTERVAL

    def __enter__(self) -> Self:
        self.out.parent.mkdir(parents=True, exist_ok=True)
        self.rows = self.rows_path.open("a+b")
        # A job that outlived its killed scheduler may still be writing here.
        fcntl.flock(self.rows, fcntl.LOCK_EX)
        if not self.resume():
            # The checkpoint goes first, so that it can never vouch for another job's rows.
            self.state_path.unlink(missing_ok=True)
            self.rows.truncate(0)
            self.rows.write(self.header.encode())
        return self

    def resume(self) -> bool:
        try:
            with safe_open(self.state_path, "pt") as file:
                notes = file.metadata() or {}
                if notes.get("key") != self.key:
                    return False
                done, size = json.loads(notes["place"])
                if os.fstat(self.rows.fileno()).st_size < size:
                    return False
                self.done, self.state = done, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except (FileNotFoundError, SafetensorError):
            return False
        self.rows.truncate(size)
        return True

    def append(self, line: str) -> None:
        self.rows.write(line.encode())
        self.done += 1

    @property
    def due(self) -> bool:
        return time.monotonic() >= self.deadline

    def until_due(self, items: Iterable[Item]) -> Iterator[Item]:
        """At least one item, and more until it is time for a checkpoint."""
        for item in items:
            yield item
            if self.due:
                return

    def checkpoint(self, state: dict[str, torch.Tensor]) -> None:
        self.rows.flush()
        os.fsync(self.rows.fileno())
        place = json.dumps([self.done, os.fstat(self.rows.fileno()).st_size])
        with written_whole(self.state_path) as partial:
            save_file(state, partial, {"key": self.key, "place": place})
        # Large cases and large states make for long pauses, which must stay a small share of the job.
        now = time.monotonic()
        self.deadline = now + min(max(WORK_PER_PAUSE * (now - self.deadline), SHORTEST_INTERVAL), LONGEST_INTERVAL)

    def __exit__(self, error: type[BaseException] | None, *details: object) -> None:
        with self.rows:
            if error is None:
                self.rows.seek(0)
                with written_whole(self.out) as partial, partial.open("wb") as file:
                    shutil.copyfileobj(self.rows, file)
                self.state_path.unlink(missing_ok=True)
                self.rows_path.unlink(missing_ok=True)
