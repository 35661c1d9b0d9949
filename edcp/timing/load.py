"""Timing that other work on the machine cannot falsify."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch

Images = TypeVar("Images", np.ndarray, torch.Tensor)
THREADS = Path("/proc/self/task")
MAX_WAITING_SHARE = 0.05
HOPELESS_SECONDS = 2
MAX_DISAGREEMENT = 1.15
FEWEST_SAMPLES, MOST_SAMPLES = 3, 12


@dataclass
class Stopwatch:
    """Adds up the time of some blocks, and how long this process's threads stood in line for a core meanwhile."""

    seconds: float = 0.0
    waited: float = 0.0

    @contextmanager
    def running(self) -> Iterator[None]:
        before, started = _waits(), time.perf_counter()
        yield
        self.seconds += time.perf_counter() - started
        after = _waits()
        # Only Linux tells. Elsewhere no time is known to be undisturbed.
        self.waited += sum(wait - before.get(thread, 0) for thread, wait in after.items()) if after else math.inf

    @property
    def undisturbed(self) -> float | None:
        return self.seconds if self.waited <= MAX_WAITING_SHARE * self.seconds else None

    def give_way(self) -> None:
        """Go on with one thread once the time is lost anyway, since on a busy machine several are far slower."""
        if self.waited > max(HOPELESS_SECONDS, self.seconds / 2) and math.isfinite(self.waited):
            self.waited = math.inf
            torch.set_num_threads(1)


def samples(count: int) -> list[int]:
    """A few places spread over a stream, at which to time the reference."""
    wanted = int(np.clip(count // 4, FEWEST_SAMPLES, MOST_SAMPLES))
    return np.linspace(0, count - 1, min(wanted, count)).round().astype(int).tolist()


def paired_ratio(
    work: Callable[[Images], object],
    reference: Callable[[Images], object],
    load: Callable[[int], Images],
    count: int,
    device: torch.device,
) -> float | None:
    """The time of `work` over that of `reference`, on `count` inputs, whatever else the machine does.

    The two take turns. On a CPU they run on one thread, by processor time: threads that wait for each other spin, and
    under load that can take a hundred times as long as their work. The reference runs both before and after the work,
    and where those two times disagree there is no answer.
    """
    on_cpu, places, watch = device.type == "cpu", samples(count), Stopwatch()

    def seconds(run: Callable[[Images], object], images: Images) -> float:
        clock = time.process_time if on_cpu else time.perf_counter
        with watch.running():
            started = clock()
            run(images)
            if device.type == "cuda":
                torch.cuda.synchronize(device)
            return clock() - started

    before = spent = after = size = sampled_size = 0.0
    with _one_thread():
        for _ in range(2):
            reference(load(0))
        for place in range(count):
            images, sampled = load(place), place in places
            before += seconds(reference, images) if sampled else 0
            spent += seconds(work, images)
            after += seconds(reference, images) if sampled else 0
            size += math.prod(images.shape)
            sampled_size += math.prod(images.shape) * sampled
    if max(before, after) >= MAX_DISAGREEMENT * min(before, after) or not (on_cpu or watch.undisturbed):
        return None
    return spent / size / ((before + after) / 2 / sampled_size)


@contextmanager
def _one_thread() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _waits() -> dict[str, float]:
    waits = {}
    for thread in THREADS.glob("*"):
        with suppress(OSError):  # a thread may end meanwhile
            waits[thread.name] = int((thread / "schedstat").read_bytes().split()[1]) / 1e9
    return waits
