"""The file that carries an adapter's state from one call to the next."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from edcp.adaptation.adapter import Adapter
from edcp.errors import InputError
from edcp.files import file_digest, written_whole


def load_state(adapter: Adapter, path: Path) -> None:
    try:
        adapter.load_state_dict(load_file(path))
    except (SafetensorError, KeyError, OSError) as error:
        raise InputError(f"{path} is not a whole state file ({error})") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def save_state(adapter: Adapter, path: Path, announce: Callable[[str], None]) -> str:
    """Return the file's digest, which `announce` is told just before the file takes the place of the last."""
    with written_whole(path) as partial:
        save_file(adapter.state_dict(), partial)
        announce(digest := file_digest(partial))
    return digest


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Take turns with other processes. The system drops the lock of one that is killed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path.with_name(f".{path.name}.lock"))
    try:
        lock.acquire(timeout=0)
    except Timeout:
        print(f"Waiting for another process to finish with {path}", file=sys.stderr, flush=True)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
