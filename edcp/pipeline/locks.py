"""Locks that the system lifts when their process dies, so that a killed run leaves nothing to unlock."""

import hashlib
import os
import shutil
import subprocess
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

LOCKS = Path(".snakemake/held")
_held: list[object] = []


def _lock(name: str, timeout: float) -> FileLock:
    LOCKS.mkdir(parents=True, exist_ok=True)
    return FileLock(LOCKS / hashlib.sha256(name.encode()).hexdigest()[:16], timeout=timeout)


def hold_preset(preset: str) -> bool:
    """Keep other runs off this preset's files until the process ends. False if another run came first."""
    return _take(f"preset {preset}", timeout=1)  # `is_running` holds it for a moment


def is_running(preset: str) -> bool:
    try:
        with _lock(f"preset {preset}", timeout=0):
            return False
    except Timeout:
        return True


def sole_writer(output: str) -> FileLock:
    """Waits for a job that outlived a killed Snakemake and still writes the same output."""
    return _lock(f"output {output}", timeout=-1)


def visible_gpus() -> list[str]:
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        return [gpu for gpu in os.environ["CUDA_VISIBLE_DEVICES"].split(",") if gpu not in ("", "-1")]
    if not shutil.which("nvidia-smi"):
        return []
    listing = subprocess.run(["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"], capture_output=True)
    return listing.stdout.decode().split() if listing.returncode == 0 else []


def take_gpu() -> None:
    """Show this process one GPU: a free one, or the least shared when more jobs run than there are GPUs."""
    if len(gpus := visible_gpus()) > 1:
        gpu = next(gpu for seat in count() for gpu in gpus if _take(f"gpu {gpu} {seat}"))
        os.environ["CUDA_VISIBLE_DEVICES"] = gpu
        print(f"Using GPU {gpu}", flush=True)


def _take(name: str, timeout: float = 0) -> bool:
    try:
        _held.append(_lock(name, timeout).acquire())
    except Timeout:
        return False
    return True
