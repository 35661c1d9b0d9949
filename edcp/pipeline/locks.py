"""Locks that the system lifts when their process dies, so that a killed run leaves nothing to unlock."""

import hashlib
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from edcp.errors import InputError

LOCKS = Path(".snakemake/held")


def _lock(name: str, timeout: float) -> FileLock:
    LOCKS.mkdir(parents=True, exist_ok=True)
    return FileLock(LOCKS / hashlib.sha256(name.encode()).hexdigest()[:16], timeout=timeout)


@cache
def hold_preset(preset: str) -> FileLock:
    """Keep other runs off this preset's files. The cache keeps the lock alive until the process ends."""
    lock = _lock(f"preset {preset}", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"the preset {preset!r} is already running in this folder") from None
    return lock


def sole_writer(output: str) -> FileLock:
    """Waits for a job that outlived a killed Snakemake and still writes the same output."""
    return _lock(f"output {output}", timeout=-1)


@cache
def visible_gpus() -> list[str]:
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        return [gpu for gpu in os.environ["CUDA_VISIBLE_DEVICES"].split(",") if gpu not in ("", "-1")]
    if not shutil.which("nvidia-smi"):
        return []
    listing = subprocess.run(["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"], capture_output=True)
    return listing.stdout.decode().split() if listing.returncode == 0 else []


@contextmanager
def own_gpu() -> Iterator[None]:
    """Show this process one GPU: a free one, or the least shared when more jobs run than there are GPUs."""
    gpus = visible_gpus()
    if len(gpus) < 2:
        yield
        return
    gpu, lock = _least_shared(gpus)
    os.environ["CUDA_VISIBLE_DEVICES"] = gpu
    print(f"Using GPU {gpu}", flush=True)
    try:
        yield
    finally:
        lock.release()


def _least_shared(gpus: list[str]) -> tuple[str, FileLock]:
    seats = ((seat, gpu) for seat in count() for gpu in gpus)
    while True:
        seat, gpu = next(seats)
        lock = _lock(f"gpu {gpu} {seat}", timeout=0)
        with suppress(Timeout):
            lock.acquire()
            return gpu, lock
