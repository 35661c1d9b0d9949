"""Which calls may use an output folder at once: only different parts of one call."""

import hashlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path

from filelock import FileLock

from edcp.inference.resuming import locked
from edcp.segmenting.parts import Part
from edcp.segmenting.summary import SUMMARY


@contextmanager
def admitted(folder: Path, part: Part, made_by: str) -> Iterator[None]:
    """A whole call keeps the folder's lock. A part passes through it, and keeps one of its own."""
    siblings = f"part.{hashlib.sha256(f'{part.total} {made_by}'.encode()).hexdigest()[:8]}."
    with ExitStack() as kept:
        with ExitStack() as passed:
            (kept if part.is_whole else passed).enter_context(locked(folder / SUMMARY))
            for lock in folder.glob(".part.*.lock"):
                if not lock.name.startswith(f".{siblings}"):
                    with locked(folder / lock.stem[1:]):
                        pass
            if not part.is_whole:
                kept.enter_context(locked(folder / f"{siblings}{part.number}"))
        yield


def turn_in(folder: Path, part: Part) -> AbstractContextManager[object]:
    """Parts take turns to claim names and to write what tells of the whole folder. It can be entered many times."""
    return nullcontext() if part.is_whole else FileLock(folder / ".parts.lock")
