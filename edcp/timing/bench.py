"""Running measurements apart from each other. Nothing here imports torch: a child inherits its parent's peak memory."""

import multiprocessing
import pkgutil
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple


class Bench(NamedTuple):
    images: int
    size: int
    device: str | None
    precision: str
    library: bool


class Timing(NamedTuple):
    """`seconds` and `units` are None where other load spoiled them."""

    seconds: float | None
    peak_bytes: int
    precision: str
    updates: int = 0
    warm_up: float = 0.0
    hardware: str = ""
    units: float | None = None
    one_thread: bool = False


def in_fresh_process(measurement: str, *arguments: object) -> Timing:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure, measurement, *arguments).result()


def _measure(measurement: str, *arguments: object) -> Timing:
    return pkgutil.resolve_name(f"edcp.timing.measurements:{measurement}")(*arguments)
