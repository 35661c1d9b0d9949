"""The unit and a method's stream. Each needs a fresh process, because allocator settings and peak memory last."""

import statistics
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from edcp.adaptation.adapter import adapt
from edcp.datasets.phantoms.fundus import CAMERAS, eye
from edcp.hardware import choose_device
from edcp.networks.resunet import ResUNet34
from edcp.process import tune_process
from edcp.timing.bench import Bench, Timing
from edcp.timing.memory import peak_bytes

DOMAINS = 3
EYES = 10  # for each domain; a stream repeats them and keeps them as bytes, so that they add little to the peak memory
WARM_UP_IMAGES = 3


def unit(bench: Bench) -> Timing:
    """One plain forward pass: eager, float32, the default memory format and allocator."""
    device = choose_device(bench.device)
    model, image = ResUNet34().eval().to(device), _eyes(0, bench.size, 1).to(device) / 255
    with torch.no_grad():
        passes = [_seconds(partial(model, image), device) for _ in range(100 if device.type == "cuda" else 12)]
    hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else f"{torch.get_num_threads()} CPU threads"
    return Timing(statistics.median(passes[2:]), peak_bytes(device), "float32", hardware=hardware)


def stream(bench: Bench, method: str) -> Timing:
    """On a CPU the time includes making the adapter. On a GPU that and recording its graphs are the warm-up."""
    if not bench.library:
        tune_process()
    device, model = choose_device(bench.device), _source_model()
    domains = [_eyes(1 + domain, bench.size, EYES).to(device).split(1) for domain in range(DOMAINS)]
    images = [domains[index * DOMAINS // bench.images][index % EYES] for index in range(bench.images)]
    started = time.perf_counter()
    adapter, warm_up = adapt(model, method, device=device, precision=bench.precision), 0.0
    del model  # the adapter has its own copy
    if device.type == "cuda":
        adapter(torch.cat(images[:WARM_UP_IMAGES]) / 255)
        adapter.reset()
        warm_up, started = time.perf_counter() - started, time.perf_counter()
    for image in images:
        adapter(image / 255)
    seconds = (time.perf_counter() - started) / len(images)
    return Timing(seconds, peak_bytes(device), adapter.precision, adapter.updates, warm_up)


def _source_model() -> ResUNet34:
    """Random weights, which cost what trained ones do, with the statistics of the first camera."""
    torch.manual_seed(0)
    model = ResUNet34()
    torch.optim.swa_utils.update_bn([_eyes(0, 96, 4) / 255], model)
    return model.eval()


def _eyes(camera: int, size: int, count: int) -> Tensor:
    random = np.random.default_rng(camera)
    photographs = np.stack([eye(random, (size, size), CAMERAS[camera])[0] for _ in range(count)])
    return torch.from_numpy(photographs).movedim(-1, 1).contiguous()


def _seconds(work: Callable[[], object], device: torch.device) -> float:
    started = time.perf_counter()
    work()
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return time.perf_counter() - started
