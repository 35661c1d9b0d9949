"""Timing and generated data, for the parts of parts.py."""

import multiprocessing
import statistics
import time
from concurrent.futures import ProcessPoolExecutor

import torch

from edcp.datasets.build import build_manifest
from edcp.datasets.gather import gather
from edcp.datasets.manifests.store import write_store
from edcp.datasets.sources import Phantoms, Source
from edcp.hardware import choose_device
from edcp.parallel import core_count
from edcp.tasks import TASKS

DEVICE = choose_device(None)
CORES = core_count()
FUNDUS = TASKS["fundus"]


def seconds(work, repeats=1):
    """The median time; with repeats, after one call that is not counted."""
    times = []
    for _ in range(repeats + (repeats > 1)):
        started = time.perf_counter()
        work()
        if DEVICE.type == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - started)
    return statistics.median(times[-repeats:])


def apart(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def phantom_cases(folder, task, layout, domain, count, size):
    source = Source(layout=layout, phantoms=Phantoms(count=count, size=size), domains=[domain])
    gather(source, folder / "raw")
    return build_manifest([(source, folder / "raw")], task, folder / "cases.csv")


def eyes(folder, count):
    cases = phantom_cases(folder, FUNDUS, "vptta", "A", count, (800, 800))
    write_store(cases, FUNDUS, folder / "A.h5", CORES)
    return cases
