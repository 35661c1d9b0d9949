"""Tuning a process of our own. The library never does."""

import ctypes
import platform


def tune_process() -> None:
    """Make glibc keep freed blocks. Otherwise each large array is mapped and zeroed anew for every case."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, most_mappings = -1, -4
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 2**31 - 1)
        mallopt(most_mappings, 0)
