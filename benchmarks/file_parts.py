"""The parts that read and write files: segmenting, preprocessing, the report, and starting a process."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import nibabel
import numpy as np
import pandas as pd
import torch
from common import CORES, DEVICE, FUNDUS, eyes, phantom_cases, seconds
from PIL import Image

import edcp
from edcp.adaptation.catalogue import method_names
from edcp.datasets.manifests.splits import write_split
from edcp.datasets.manifests.store import CaseStore, write_store
from edcp.evaluation.experiments import Benchmark
from edcp.evaluation.records import VERSION, columns
from edcp.evaluation.runs import run_streams
from edcp.evaluation.settings import Inputs, Row, Stream
from edcp.imaging.read import read_scan
from edcp.networks.built_in import build_network
from edcp.parallel import map_ahead
from edcp.process import tune_process
from edcp.report.build import write_report
from edcp.report.files import Results
from edcp.segmenting.run import Options, segment
from edcp.tasks import TASKS
from edcp.training.batches import Batches
from edcp.training.settings import Training
from edcp.training.trainer import Trainer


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


def plainly_decoded(path):
    return np.asarray(nibabel.load(path).dataobj if ".nii" in path.suffixes else Image.open(path))


def decode_and_write(decode, cases, written, out):
    with ThreadPoolExecutor(CORES) as pool, out.open("wb") as file:
        list(pool.map(lambda case: (decode(case.image).shape, decode(case.mask).shape), cases))
        file.write(written)
        os.fsync(file.fileno())


def preprocessing(folder):
    tune_process()
    lines = []
    for name, *phantoms in [
        ("fundus", "vptta", "A", 40, (800, 800)),
        ("brats", "brats", "FLAIR", 8, (240, 240, 155)),
        ("heart", "mmwhs", "CT", 2, (512, 512, 300)),
    ]:
        cases, store = phantom_cases(folder / name, TASKS[name], *phantoms), folder / f"{name}.h5"
        whole = seconds(partial(write_store, cases, TASKS[name], store, CORES), 3)
        plain, own = (
            seconds(partial(decode_and_write, decode, cases, store.read_bytes(), folder / "copy"), 3)
            for decode in (plainly_decoded, read_scan)
        )
        lines.append(f"{name} {whole / plain:.2f} ({whole / own:.2f})")
    return (
        f"{', '.join(lines)} times decoding its files with Pillow or nibabel (with our own readers) "
        f"and writing the result's bytes, on {CORES} cores"
    )


def random_record(path, row, streams, cases):
    random, frames = np.random.default_rng(0), []
    for stream in streams:
        domains = np.repeat(stream.domains, cases)
        places = np.arange(len(domains))
        values = {name: random.random(len(places)).round(6) for name in columns(FUNDUS.regions) if "_" in name}
        values |= {"version": VERSION, "row": row, "options": "{}", "stream": stream.name, "source": stream.source}
        values |= {"recipe": stream.recipe, "seed": stream.seed, "round": 1, "position": places, "new_domain": 0}
        values |= {"domain": domains, "patient": np.char.add(domains, (places % cases).astype(str))}
        frames.append(pd.DataFrame(dict.fromkeys(columns(FUNDUS.regions), 0) | values))
    pd.concat(frames).to_csv(path, index=False)
    return path


def report(folder):
    """Five domains of 400 cases, as many as the paper's fundus data, and of 4000."""
    rows, lines = {name: {"method": name} for name in method_names()}, []
    main = {"rows": list(rows), "seeds": [0, 1, 2]}
    benchmark = Benchmark(name="eyes", task=FUNDUS, domains=tuple("ABCDE"), rows=rows, experiments={"main": main})
    for cases in (400, 4000):
        runs = [random_record(folder / f"{row}.csv", row, each, cases) for row, each in benchmark.streams().items()]
        taken = seconds(partial(write_report, [benchmark], {"eyes": Results(runs=runs)}, folder / "report"))
        reading = seconds(lambda runs=runs: [pd.read_csv(run) for run in runs])
        count = sum(len(stream.domains) for each in benchmark.streams().values() for stream in each) * cases
        lines.append(f"{taken:.1f} s for {count:,} records, {taken / reading:.1f} times reading them with pandas")
    return "; ".join(lines)


def start_up(folder):
    def python(*words):
        return partial(subprocess.run, [sys.executable, *words], cwd=folder, check=True, capture_output=True)

    python("-m", "edcp", "init", ".")()
    (folder / "config/config.yaml").write_text("preset: paper\n")
    help_text, dry_run = seconds(python("-m", "edcp", "--help"), 5), seconds(python("-m", "snakemake", "--dry-run"), 2)
    loading = "import edcp.cli.main, edcp.pipeline.runner as runner; runner.load_stage({!r})"
    jobs = [
        f"{stage} {seconds(python('-c', loading.format(stage)), 3):.1f}"
        for stage in ("manifest", "preprocess", "train", "stream", "report")
    ]
    return (
        f"edcp --help {help_text:.2f} s, a dry run of paper {dry_run:.1f} s; a job starts in {', '.join(jobs)} s, "
        f"and `import torch` takes {seconds(python('-c', 'import torch'), 3):.1f}"
    )
