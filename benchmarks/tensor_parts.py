"""The parts that compute: prompts, training, volumes and distances."""

import numpy as np
import torch
from common import DEVICE, FUNDUS, apart, eyes, seconds

import edcp
from edcp.datasets.manifests.store import CaseStore
from edcp.evaluation.metrics import score
from edcp.networks.built_in import build_network
from edcp.parallel import map_ahead
from edcp.process import tune_process
from edcp.tasks import TASKS
from edcp.timing.memory import peak_bytes
from edcp.training.batches import Batches
from edcp.training.loop import READERS
from edcp.training.loss import segmentation_loss, targets
from edcp.training.settings import Training
from edcp.training.trainer import Trainer


def prompt(_):
    from torchvision.ops import deform_conv2d

    tune_process()
    ours, x = edcp.DeformablePrompt(), torch.rand(1, 3, 512, 512)

    def theirs(x):
        return x + ours.rate * deform_conv2d(x, ours.offsets(ours.depthwise(x)), *ours.conv.parameters(), padding=1)

    with torch.no_grad():
        forward = [seconds(lambda way=way: way(x), 7) for way in (theirs, ours)]
    both = [seconds(lambda way=way: way(x).sum().backward(), 5) for way in (theirs, ours)]
    return f"{forward[0] / forward[1]:.1f} times torchvision's speed forward, {both[0] / both[1]:.1f} with backward"


def prompt_3d(_):
    tune_process()
    ours, x, cpu = edcp.DeformablePrompt(1, 3), torch.rand(1, 1, 144, 144, 144), torch.device("cpu")
    before = peak_bytes(cpu)
    taken = seconds(lambda: ours(x).sum().backward())
    return f"{(peak_bytes(cpu) - before) / 1e6:.0f} MB above the input, {taken:.1f} s forward and backward"


def plain_training_step(store, size):
    with CaseStore(store) as cases:
        images, labels = (part.to(DEVICE) for part in Batches(cases, cases.names, size, 0)(0))
    model = build_network(FUNDUS).to(DEVICE)
    optimiser = torch.optim.AdamW(model.parameters())

    def step():
        optimiser.zero_grad()
        segmentation_loss(model(images), targets(labels, FUNDUS), "sigmoid").backward()
        optimiser.step()

    return seconds(step, 20 if DEVICE.type == "cuda" else 2)


def training(folder):
    size, steps = (8, 40) if DEVICE.type == "cuda" else (2, 4)
    eyes(folder, 16)
    plain = apart(plain_training_step, folder / "A.h5", size)
    tune_process()
    trainer = Trainer(build_network(FUNDUS), FUNDUS, Training(), 1000, DEVICE)
    with CaseStore(folder / "A.h5") as cases:
        batches = Batches(cases, cases.names, size, 0, DEVICE.type == "cuda")
        ready = batches(0)
        seconds(lambda: trainer.step(0, *ready), 2)
        unfed = seconds(lambda: [trainer.step(0, *ready) for _ in range(steps)]) / steps
        fed = seconds(lambda: [trainer.step(0, *batch) for batch in map_ahead(batches, range(steps), READERS)]) / steps
    return (
        f"{plain / fed:.2f} times the images a second of a plain float32 loop that neither loads nor augments "
        f"({size / fed:.1f} a second in {trainer.precision}); loading makes a step {fed / unfed:.2f} times as long"
    )


def loading(folder):
    """A GPU's step is bound by Python's launching of kernels. Many tiny operations stand in for it on any machine."""
    tune_process()
    eyes(folder, 16)
    counter, steps = torch.zeros(1), range(100)

    def step():
        for _ in range(8000):
            counter.add_(1)

    with CaseStore(folder / "A.h5") as cases:
        batches = Batches(cases, cases.names, 8, 0)
        unfed = seconds(lambda: [step() for _ in steps], 3)
        fed = seconds(lambda: [step() for _ in map_ahead(batches, steps, READERS)], 3)
    return f"batches of 8 make a step of {unfed / len(steps) * 1000:.0f} ms of Python {fed / unfed:.2f} times as long"


def one_volume(name, shape, repeats, method, gain):
    """The time as a share of plain passes', and the peak memory."""
    tune_process()
    model, images = build_network(TASKS[name]).to(DEVICE), torch.rand(shape, device=DEVICE)
    torch.optim.swa_utils.update_bn([images[:2] if images.ndim == 4 else images[:, :, :32]], model)
    adapter, volume = edcp.adapt(model, method), images.mul_(gain)
    adapter.volume(volume[:9])
    taken, peak = seconds(lambda: adapter.volume(volume), repeats), peak_bytes(DEVICE)
    with torch.no_grad():
        plain = seconds(lambda: model.eval()(images[:1]), 3) * len(images)
    return f"{taken / plain:.2f} in {peak / 1e9:.1f} GB"


def volumes(_, slices=155, side=144, repeats=3):
    # A dimmer volume is shifted, so edcp-plus corrects it.
    trials = {"source": ("source", 1), "edcp-plus": ("edcp-plus", 1), "edcp-plus when shifted": ("edcp-plus", 0.25)}
    lines = [
        f"{name} {label} {apart(one_volume, name, shape, repeats, *trial)}"
        for name, shape in [("brats", (slices, 1, 240, 240)), ("heart", (1, 1, side, side, side))]
        for label, trial in trials.items()
    ]
    return f"times plain passes over the volume: {', '.join(lines)}"


def large_volumes(folder):
    return volumes(folder, 1550, 304, 1)


def distances(_):
    from monai.metrics import compute_average_surface_distance, compute_hausdorff_distance

    lines = []
    for shape in [(155, 240, 240), (334, 517, 517)]:
        radius = sum(np.square(axis, dtype=np.float32) for axis in np.ogrid[tuple(slice(-1, 1, n * 1j) for n in shape)])
        truth = radius < 0.1
        predicted = np.roll(truth, 3, 1)
        pair = [torch.from_numpy(mask)[None, None] for mask in (predicted, truth)]
        ours = seconds(lambda predicted=predicted, truth=truth: score(predicted, truth), 3)
        theirs = seconds(lambda pair=pair: compute_hausdorff_distance(*pair, True, percentile=95))
        theirs += seconds(lambda pair=pair: compute_average_surface_distance(*pair, True, symmetric=True))
        lines.append(f"{theirs / ours:.1f} times MONAI's speed on {truth.size / 1e6:.0f} million voxels")
    return ", ".join(lines)
