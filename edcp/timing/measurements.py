"""The unit and a method's stream. Each needs a fresh process, because allocator settings and peak memory last."""

import statistics

import numpy as np
import torch
from torch import Tensor

from edcp.adaptation.wrapping import adapt
from edcp.datasets.phantoms.fundus import CAMERAS, eye
from edcp.hardware import choose_device
from edcp.networks.resunet import ResUNet34
from edcp.process import tune_process
from edcp.timing.bench import Bench, Timing
from edcp.timing.load import Stopwatch, paired_ratio
from edcp.timing.memory import peak_bytes

DOMAINS = 3
EYES = 10  # for each domain; a stream repeats them and keeps them as bytes, so that they add little to the peak memory
WARM_UP_IMAGES = 3


def unit(bench: Bench) -> Timing:
    """One plain forward pass: eager, float32, the default memory format and allocator."""
    device = choose_device(bench.device)
    model, image = ResUNet34().eval().to(device), _eyes(0, bench.size, 1).to(device) / 255
    passes = [Stopwatch() for _ in range(100 if device.type == "cuda" else 12)]
    for watch in passes:
        with watch.running(), torch.no_grad():
            model(image)
            if device.type == "cuda":
                torch.cuda.synchronize(device)
    quiet = [watch.seconds for watch in passes[2:] if watch.undisturbed]
    seconds = statistics.median(quiet) if len(quiet) > len(passes) // 2 else None
    hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else f"{torch.get_num_threads()} CPU threads"
    return Timing(seconds, peak_bytes(device), "float32", hardware=hardware)


def stream(bench: Bench, method: str, unit_seconds: float | None) -> Timing:
    """On a CPU the time includes making the adapter. On a GPU that and recording its graphs are the warm-up."""
    if not bench.library:
        tune_process()
    device, model = choose_device(bench.device), _source_model()
    domains = [_eyes(1 + domain, bench.size, EYES).to(device).split(1) for domain in range(DOMAINS)]
    images = [domains[index * DOMAINS // bench.images][index % EYES] for index in range(bench.images)]
    watch, warm_up = Stopwatch(), 0.0
    with watch.running():
        adapter = adapt(model, method, device=device, precision=bench.precision)
        del model  # the adapter has its own copy
        if device.type == "cuda":
            adapter(torch.cat(images[:WARM_UP_IMAGES]) / 255)
            adapter.reset()
    if device.type == "cuda":
        watch, warm_up = Stopwatch(), watch.seconds
    for image in images:
        with watch.running():
            adapter(image / 255)
        watch.give_way()
    seconds = watch.undisturbed and watch.seconds / len(images)
    timing = Timing(seconds, peak_bytes(device), adapter.precision, adapter.updates, warm_up)
    # Other users of a GPU would go unnoticed, so there the two always take turns.
    if seconds and unit_seconds and device.type == "cpu":
        return timing._replace(units=seconds / unit_seconds)
    adapter.reset()
    plain = torch.no_grad()(ResUNet34().eval().to(device).forward)
    units = paired_ratio(adapter, plain, lambda place: images[place] / 255, len(images), device)
    return timing._replace(units=units, one_thread=device.type == "cpu")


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
