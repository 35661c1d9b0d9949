"""Tuning a process of our own. The library leaves no trace on its caller's."""

import atexit
import ctypes
import gc
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

# Spin for about the gap between two kernels. Under any policy but ACTIVE, GNU's OpenMP stops spinning once our
# readers' threads outnumber the cores, and waking it for every kernel makes two threads slower than one.
BRIEF_SPINNING = {
    "OMP_WAIT_POLICY": "ACTIVE",
    "GOMP_SPINCOUNT": "10000",
    "KMP_BLOCKTIME": "1",
    "OPENBLAS_THREAD_TIMEOUT": "4",
}


def tune_process() -> None:
    """Make glibc keep freed blocks. Otherwise each large array is mapped and zeroed anew for every case."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, most_mappings = -1, -4
        glibc = ctypes.CDLL(None)
        glibc.mallopt(trim_threshold, 2**31 - 1)
        glibc.mallopt(most_mappings, 0)
        # Unloading CUDA's libraries reads in 130 MB of them, which would come on top of the peak.
        atexit.register(glibc.malloc_trim, 0)


def let_threads_sleep() -> None:
    """Before PyTorch is imported. Its threads would spin for milliseconds while they wait for each other.

    On a busy machine the one they wait for needs that very core, and a pass takes ten times as long.
    """
    if "OMP_WAIT_POLICY" not in os.environ:
        for name, value in BRIEF_SPINNING.items():
            os.environ.setdefault(name, value)


@contextmanager
def importing() -> Iterator[None]:
    """Libraries' objects live as long as the process, and searching them for garbage takes a third of its start."""
    with no_collection():
        yield
        gc.freeze()
    atexit.register(gc.freeze)  # or Python would search those that are imported later, just to end


@contextmanager
def no_collection() -> Iterator[None]:
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
