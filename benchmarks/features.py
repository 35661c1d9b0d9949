"""Each feature at a usual size and at ten times that: python benchmarks/features.py [WORD ...]

Scans are generated and the network is small, so that what is round it shows. Times are processor seconds on one thread.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import SimpleITK
import torch
from command_measures import cost
from commands import print_table
from common import apart

import edcp
from edcp.networks.small_unet import SmallUNet

TASK = """
regions: {organ: [1]}
network: small-unet
norm: instance
preprocessing: {layout: volume, channels: 1, spacing: [6, 6, 6], intensity: percentile}
windows: {size: [16, 32, 32]}
"""
# Words in braces are paths: `one` has a scan of 40 or 400 planes in each format, and `many` has 20 or 200 small ones.
COMMANDS = {
    "`segment`, NIfTI of 40 planes": "segment {model} {one}/images --out {out}",
    "the same as NRRD": "segment {model} {one}/scan.nrrd --out {out}",
    "the same as a DICOM series": "segment {model} {one}/series --out {out}",
    "the same, scored and drawn": "segment {model} {one}/images --out {out} --overlays --references {one}/masks",
    "the same with `--review`": "segment {model} {one}/images --out {out} --review",
    "the same with `edcp-plus`": "segment {model} {one}/images --out {out} --method edcp-plus",
    "`segment`, 20 small scans": "segment {model} {many}/images --out {many}-done",
    "the same when all are done": "segment {model} {many}/images --out {many}-done",
    "`manifest`, 20 cases": "manifest {many} --out {out}.csv",
    "`check`, 20 cases": "check {many}.csv --task {task}",
    "`train`, 20 cases and one step": "train {many}.csv --task {task} --steps 1 --out {out}",
    "`import --source-scans`, 20 scans": "import {model} --source-scans {many}/images --out {out}",
}


def write_cases(folder, count, shape):
    """Returns the last scan."""
    random, lines = np.random.default_rng(0), ["image,mask"]
    for index in range(count):
        axes = np.ix_(*(np.linspace(-1, 1, side, dtype="f4") + random.uniform(-0.3, 0.3) for side in shape))
        mask = (sum(axis**2 for axis in axes) < 0.3).astype(np.uint8)
        for name, array in [("masks", mask), ("images", random.integers(50, size=shape, dtype="i2") + 100 * mask)]:
            (image := SimpleITK.GetImageFromArray(array)).SetSpacing((1, 1, 3))
            (folder / name).mkdir(parents=True, exist_ok=True)
            SimpleITK.WriteImage(image, folder / name / f"{index}.nii.gz", True, 1)
        lines.append(f"{folder.name}/images/{index}.nii.gz,{folder.name}/masks/{index}.nii.gz")
    folder.with_suffix(".csv").write_text("\n".join(lines))
    return image


def write_inputs(folder, times):
    write_cases(folder / f"many{times}", 20 * times, (24, 96, 96))
    scan = write_cases(one := folder / f"one{times}", 1, (40 * times, 256, 256))
    SimpleITK.WriteImage(scan, one / "scan.nrrd")
    (one / "series").mkdir()
    (writer := SimpleITK.ImageFileWriter()).KeepOriginalImageUIDOn()
    for index in range(scan.GetDepth()):
        plane = scan[:, :, index]
        tags = {"0008|0060": "CT", "0020|000d": "1.2.3", "0020|000e": "1.2.3.4", "0020|0037": r"1\0\0\0\1\0"}
        for tag, value in (tags | {"0020|0032": rf"0\0\{3 * index}"}).items():
            plane.SetMetaData(tag, value)
        writer.SetFileName(str(one / f"series/{index}.dcm"))
        writer.Execute(plane)


def command(words, folder, times, out):
    paths = {"model": "model", "task": "task.yaml", "one": f"one{times}", "many": f"many{times}", "out": out}
    arguments = [word.format_map({key: folder / path for key, path in paths.items()}) for word in words.split()]
    return cost([sys.executable, "-m", "edcp", *arguments])


def calls(times):
    """The processor seconds of each call of the library."""
    model, slices = SmallUNet(1, 2, 2, "instance").eval(), torch.rand(20 * times, 1, 128, 128)
    task = edcp.Task(regions={"a": [1]}, windows={"size": [64, 64]}, mirror=[0], average_mirrors=True)
    source, plus = edcp.adapt(model, "source"), edcp.adapt(model, "edcp-plus")
    source(slices[:1]), plus(slices[:1] ** 3)
    work = {
        "`adapter(images)`, 20 of 128²": lambda: source(slices),
        "`adapter.volume` of them": lambda: source.volume(slices),
        "the same with `edcp-plus`": lambda: plus.volume(slices),
        "`adapter.frozen()` on them": lambda: torch.no_grad()(source.frozen())(slices),
        "`edcp.as_trained`, in windows and mirrored": lambda: edcp.as_trained(source, slices, task),
        "`edcp.measure_source`": lambda: edcp.measure_source(model, slices.split(1)),
    }
    for name, call in work.items():
        started = time.process_time()
        call()
        work[name] = time.process_time() - started
    return work


def main(folder, chosen):
    os.environ["OMP_NUM_THREADS"] = "1"
    (folder / "task.yaml").write_text(TASK)
    for times in (1, 10):
        apart(write_inputs, folder, times)
    command("train {many}.csv --task {task} --steps 40 --learning-rate 0.02 --out {model}", folder, 1, "")
    rows = []
    for index, (name, words) in enumerate(COMMANDS.items()):
        if not chosen or any(word in words for word in chosen):
            usual, tenfold = (command(words, folder, times, f"out{index}-{times}") for times in (1, 10))
            rows.append([name, f"{usual.processor_seconds:.1f}", f"{tenfold.processor_seconds:.1f}"])
            print(*rows[-1], file=sys.stderr)
    if not chosen or "library" in chosen:
        usual, tenfold = apart(calls, 1), apart(calls, 10)
        rows += [[name, f"{usual[name]:.2f}", f"{tenfold[name]:.2f}"] for name in usual]
    print_table(["", "seconds", "at ten times the size"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), sys.argv[1:])
