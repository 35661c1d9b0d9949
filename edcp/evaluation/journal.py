"""A job's rows so far and the adapter's state after them, kept so that a killed job can go on."""

import fcntl
import json
import os
import shutil
from pathlib import Path
from typing import Self

import torch

from edcp.errors import InputError
from edcp.files import writing, written_whole
from edcp.inference.resuming import Checkpoint


class Journal(Checkpoint):
    """Rows are appended to a hidden file beside `out`. Each checkpoint says how many of its bytes count.

    A checkpoint is used only under the same `key`. The rows become `out` when the block ends without an error.
    """

    def __init__(self, out: Path, key: str, header: str) -> None:
        super().__init__(out.with_name(f".resume.{out.name}.state"))
        self.out, self.key, self.header = out, key, header
        self.rows_path = out.with_name(f".resume.{out.name}.rows")
        self.done = 0
        self.state: dict[str, torch.Tensor] = {}

    def __enter__(self) -> Self:
        with writing(self.out):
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
            state, notes = self.read()
        except InputError:
            return False
        if notes.get("key") != self.key:
            return False
        done, size = json.loads(notes["place"])
        if os.fstat(self.rows.fileno()).st_size < size:
            return False
        self.done, self.state = done, state
        self.rows.truncate(size)
        return True

    def append(self, line: str) -> None:
        with writing(self.out):
            self.rows.write(line.encode())
        self.done += 1

    def save(self, state: dict[str, torch.Tensor]) -> None:
        with writing(self.out):
            self.rows.flush()
            os.fsync(self.rows.fileno())
        self.write(state, {"key": self.key, "place": json.dumps([self.done, os.fstat(self.rows.fileno()).st_size])})

    def __exit__(self, error: type[BaseException] | None, *details: object) -> None:
        with writing(self.out), self.rows:
            if error is None:
                self.rows.seek(0)
                with written_whole(self.out) as partial, partial.open("wb") as file:
                    shutil.copyfileobj(self.rows, file)
                self.state_path.unlink(missing_ok=True)
                self.rows_path.unlink(missing_ok=True)
