"""Time the parts round the adapter, each against its plain alternative: python benchmarks/parts.py [PART ...]

Every figure of a line comes from one run, and every measurement has a process of its own.
"""

import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from torchvision.ops import deform_conv2d

import edcp
from edcp.allocator import tune_process
from edcp.datasets.build import build_manifest
from edcp.datasets.gather import gather
from edcp.datasets.sources import Phantoms, Source
from edcp.datasets.splits import write_split
from edcp.evaluation.metrics import score
from edcp.evaluation.runs import run_streams
from edcp.evaluation.settings import Inputs, Row, Stream
from edcp.hardware import choose_device
from edcp.imaging.parallel import core_count, map_ahead
from edcp.imaging.read import read_mask, read_scan
from edcp.imaging.store import CaseStore, write_store
from edcp.networks.model_file import build_network
from edcp.segmenting.run import Options, segment
from edcp.tasks import TASKS
from edcp.timing.memory import peak_bytes
from edcp.training.batches import Batches
from edcp.training.loop import READERS
from edcp.training.loss import segmentation_loss, targets
from edcp.training.settings import Training
from edcp.training.trainer import Trainer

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


def prompt(_):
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


def files_to_results(folder):
    tune_process()
    cases, model = eyes(folder, 100), folder / "model.safetensors"
    names = [case.name for case in cases]
    network = build_network(FUNDUS)
    with CaseStore(folder / "A.h5") as store:
        images = [torch.from_numpy(store.images(name)) for name in names]
        # A few steps at a small size, so that masks are blobs as a real model's are, and not speckle.
        trainer = Trainer(network, FUNDUS, Training(learning_rate=3e-3), 30, DEVICE)
        for step, (image, labels) in enumerate(map(Batches(store, names, 4, 0), range(30))):
            trainer.step(step, image[..., ::4, ::4], labels[..., ::4, ::4])
    edcp.save_model(network, model, FUNDUS)
    write_split({"train": [], "tune": [], "report": names}, folder / "A.json")
    inputs = Inputs(stores={"A": folder / "A.h5"}, splits={"A": folder / "A.json"}, models={"plain": {"B": model}})
    streams, paths = [Stream(source="B", domains=["A"])], [case.image for case in cases]

    def bare_adapter():
        adapter = edcp.adapt(edcp.load_model(model), "edcp-plus")
        for image in images:
            adapter(image)

    bare = seconds(bare_adapter)
    piped = seconds(lambda: run_streams("row", Row(method="edcp-plus"), streams, inputs, folder / "run.csv"))
    segmented = seconds(lambda: segment(model, paths, folder / "masks", Options("edcp-plus")))
    decoding = seconds(lambda: list(map_ahead(lambda path: read_scan(path).shape, paths, CORES)))
    return (
        f"segment {segmented / bare:.2f}, a pipeline stream {piped / bare:.2f} and decoding alone "
        f"{decoding / bare:.2f} times the bare adapter ({bare / len(cases) * 1000:.0f} ms an image)"
    )


def preprocessing(folder):
    lines = []
    for name, *phantoms in [
        ("fundus", "vptta", "A", 40, (800, 800)),
        ("brats", "brats", "FLAIR", 4, (240, 240, 155)),
        ("heart", "mmwhs", "CT", 2, (512, 512, 300)),
    ]:
        cases, store = phantom_cases(folder / name, TASKS[name], *phantoms), folder / f"{name}.h5"
        whole = seconds(lambda cases=cases, name=name, store=store: write_store(cases, TASKS[name], store, CORES), 3)
        written = store.read_bytes()

        def decode_and_write(cases=cases, written=written):
            with ThreadPoolExecutor(CORES) as pool, (folder / "copy").open("wb") as file:
                list(pool.map(lambda case: (read_scan(case.image).shape, read_mask(case.mask).shape), cases))
                file.write(written)
                os.fsync(file.fileno())

        lines.append(f"{name} {whole / seconds(decode_and_write, 3):.2f}")
    return f"{', '.join(lines)} times decoding its files and writing the result's bytes, on {CORES} cores"


def volumes(_):
    tune_process()
    lines = []
    for name, shape in [("brats", (155, 1, 240, 240)), ("heart", (1, 1, 144, 144, 144))]:
        model, images = build_network(TASKS[name]).to(DEVICE), torch.rand(shape, device=DEVICE)
        torch.optim.swa_utils.update_bn([images[:2]], model)
        with torch.no_grad():
            plain = seconds(lambda model=model, images=images: model.eval()(images[:1]), 5) * len(images)
        # A dimmer volume is shifted, so edcp-plus tries it as it is and reversed.
        for label, method, volume in [
            ("source", "source", images),
            ("edcp-plus", "edcp-plus", images),
            ("edcp-plus when shifted", "edcp-plus", images / 4),
        ]:
            adapter = edcp.adapt(model, method)
            adapter.volume(volume[:9])
            taken = seconds(lambda adapter=adapter, volume=volume: adapter.volume(volume))
            lines.append(f"{name} {label} {taken / plain:.2f}")
    return f"{', '.join(lines)} times plain passes over the volume"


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


def start_up(folder):
    def run(*words):
        subprocess.run([sys.executable, "-m", *words], cwd=folder, check=True, capture_output=True)

    run("edcp", "init", ".")
    (folder / "config/config.yaml").write_text("preset: paper\n")
    help_text, dry_run = seconds(lambda: run("edcp", "--help"), 5), seconds(lambda: run("snakemake", "--dry-run"), 2)
    return f"edcp --help {help_text:.2f} s, a dry run of paper {dry_run:.1f} s"


PARTS = [prompt, prompt_3d, training, files_to_results, preprocessing, volumes, distances, start_up]

if __name__ == "__main__":
    for part in PARTS:
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as scratch:
                print(f"{part.__name__}: {apart(part, Path(scratch))}", flush=True)
