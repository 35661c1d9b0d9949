"""What the `wide` preset's tables leave out: healthy brains, a long stream, and the cost over 100 cases.

Run it in a project whose `wide` preset has trained the given seed: python benchmarks/edcp_plus_limits.py SEED
"""

import sys
import time
from pathlib import Path

import numpy as np
import torch
from odd_scans import healthy

import edcp
from edcp.datasets.manifests.splits import read_split
from edcp.datasets.manifests.store import CaseStore
from edcp.process import tune_process

KINDS = {"BatchNorm": "", "InstanceNorm": "-instance"}
COSTED = [
    ("lungs", "JSRT", "Shenzhen"),
    ("polyps", "Kvasir", "ClinicDB"),
    ("cardiac", "MnMs_B", "MnMs_A"),
    ("fundus", "B", "D"),
]


def model_of(task, source):
    (path,) = Path(f"results/wide/models/{task}.seed{sys.argv[1]}").glob(f"*/{source}.safetensors")
    return edcp.load_model(path)


def cases(task, domain, part="report", inside=True):
    """Those of one part of the split, or else all the others."""
    folder = Path("data/wide/processed", task)
    listed = read_split(folder / "splits" / f"{domain}.json")[part]
    with CaseStore(folder / f"{domain}.h5") as store:
        return [
            (torch.from_numpy(store.images(name)), torch.from_numpy(store.labels(name)), store.spacing(name))
            for name in store.names
            if (name in listed) == inside
        ]


def false_findings(kind):
    for source in ("T2", "FLAIR"):
        for where, domains in [("own", [source]), ("other", sorted({"T1", "T1ce", "T2", "FLAIR"} - {source}))]:
            brains = [case for domain in domains for case in cases(f"brats{kind}", domain)]
            found = []
            for method in ("source", "edcp-plus"):
                whole, sliced = (edcp.adapt(model_of(f"brats{kind}", source), method) for _ in range(2))
                voxels = [
                    [
                        int(whole.regions(healthy(images, labels), True).any(1).sum()),
                        int(sliced.regions(images, True).any(1)[labels.flatten(1).amax(1) == 0].sum()),
                    ]
                    for images, labels, _ in brains
                ]
                found.append(np.mean(voxels * np.prod([case[2] for case in brains], 1)[:, None] / 1000, 0).round(1))
            print(f"  {source}, {where}: ml in [healthy brains, tumour-free slices]: {found[0]}, plus {found[1]}")


def mean_dice(adapter, stream):
    masks = [(adapter.regions(images)[:, 0], labels > 0) for images, labels, _ in stream]
    return 100 * np.mean([float(2 * (found & true).sum() / (found.sum() + true.sum())) for found, true in masks])


def long_stream(kind):
    task, others = f"polyps{kind}", ("ClinicDB", "ColonDB")
    model, reported = model_of(task, "Kvasir"), [case for domain in others for case in cases(task, domain)]
    rest = [case for domain in others for case in cases(task, domain, inside=False)]
    late = edcp.adapt(model, "edcp-plus")
    mean_dice(late, rest)
    scores = [
        mean_dice(adapter, reported) for adapter in (edcp.adapt(model, "source"), edcp.adapt(model, "edcp-plus"), late)
    ]
    print(f"  polyps from Kvasir: source, plus afresh, plus after {len(rest)} other cases: {np.round(scores, 1)}")


def cost(kind):
    for task, source, other in COSTED:
        for domain in (source, other):
            unseen = cases(task + kind, domain, "train" if domain == source else "tune", inside=False)[:100]
            seconds, passes = [], []
            for method in ("source", "edcp-plus"):
                adapter = edcp.adapt(model_of(task + kind, source), method)
                for images, _, _ in unseen[:2]:
                    adapter.volume(images)
                adapter.reset()
                started = time.process_time()
                for images, _, _ in unseen:
                    adapter.volume(images)
                seconds.append(time.process_time() - started)
                passes.append(adapter.forward_passes)
            print(
                f"  {task} {source} on {len(unseen)} of {domain}: {seconds[1] / seconds[0]:.1f} times the time, "
                f"{passes[1] / passes[0]:.1f} times the forward passes, {adapter.updates} studied"
            )


if __name__ == "__main__":
    tune_process()
    torch.set_num_threads(1)
    for name, suffix in KINDS.items():
        print(name)
        for part in (false_findings, long_stream, cost):
            part(suffix)
