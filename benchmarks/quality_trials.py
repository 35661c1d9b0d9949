"""The masks of a finished `wide` run's networks, each with the evidence for its quality and its true Dice."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import odd_scans
import torch

import edcp
from edcp.datasets.manifests.splits import read_split
from edcp.datasets.manifests.store import CaseStore
from edcp.imaging.masks import covered
from edcp.networks import outputs
from edcp.quality.evidence import Evidence
from edcp.quality.profile import carried_profile
from edcp.quality.tally import Tally
from edcp.training.profile import source_profile

DATA = ("cardiac", "polyps", "lungs", "abdomen", "brats", "fundus")
KINDS = {"": ("source", "norm", "edcp-plus"), "-instance": ("source", "edcp-plus")}
STRANGERS = 4  # scans of each other task


class Trial(NamedTuple):
    """`scan` is "usual" or the kind of odd scan. `bare` is the evidence with no profile, and `dice` is by region."""

    data: str
    network: str
    seed: int
    method: str
    scan: str
    number: int
    evidence: Evidence
    bare: Evidence
    dice: np.ndarray
    masks: np.ndarray


def folder_of(task):
    return Path("data/wide/processed", task)


def names_in(task, domain, part):
    return read_split(folder_of(task) / "splits" / f"{domain}.json")[part]


@cache
def cases(task, part):
    found = []
    for path in sorted(folder_of(task).glob("*.h5")):
        with CaseStore(path) as store:
            names = names_in(task, path.stem, part)
            found += [(torch.from_numpy(store.images(name)), torch.from_numpy(store.labels(name))) for name in names]
    return found


def models(task, seed):
    """Each source's model. One that was trained before models had a profile is given it."""
    folder = Path("results/wide/models", f"{task}.seed{seed}")
    paths = sorted((folder.with_name(task) if seed == 0 and not folder.exists() else folder).glob("*/*.safetensors"))
    if not paths:
        raise SystemExit(f"{folder} has no models: run the preset `wide` with this training seed")
    for path in paths:
        model = edcp.load_model(path)
        if not carried_profile(model):
            with CaseStore(folder_of(task) / f"{path.stem}.h5") as store:
                model.source_profile = source_profile(model.task, store, names_in(task, path.stem, "train"))
        yield path.stem, model


def odd_cases(data, kind, part):
    usual = cases(data + kind, part)
    like = usual[0][0]
    for other in (cases(other + kind, part) for other in DATA if other != data):
        strangers = (odd_scans.passed_off_as(images, like) for images, _ in other[:: len(other) // STRANGERS])
        yield from [("wrong organ", images) for images in strangers if images is not None][:STRANGERS]
    yield from (("blank", images) for images in odd_scans.blanks(like, torch.Generator().manual_seed(0)))
    if data == "fundus":
        yield from (("painted-out disc", odd_scans.painted_out(*case)) for case in usual[::8])
    if data == "brats":
        yield from (("healthy", odd_scans.healthy(*case)) for case in usual)


def dice_of(first, second):
    """By region, for masks (R, pixels). Two empty masks agree."""
    sizes = first.sum(1) + second.sum(1)
    return np.where(sizes > 0, 2 * (first & second).sum(1) / np.maximum(sizes, 1), 1)


def judged(adapter, task, profile, images, labels):
    logits = adapter.volume(images)
    (tally := Tally(images, task.activation)).add(logits)
    evidence = [Evidence(tally.totals(), list(task.regions), known) for known in (profile, None)]
    masks = outputs.regions(logits, task.activation).transpose(0, 1).flatten(1).numpy()
    truth = np.stack([covered(labels.numpy(), members).ravel() for members in task.regions.values()])
    return *evidence, dice_of(masks, truth), np.packbits(masks, 1)


def trials(seed, part, with_odd) -> Iterator[Trial]:
    """One adapter streams all domains, the source's own among them. An odd scan meets an adapter that was reset."""
    for data, kind in ((data, kind) for data in DATA for kind in KINDS):
        odd = list(odd_cases(data, kind, part)) if with_odd else []
        for source, model in models(data + kind, seed):
            profile = carried_profile(model)
            for method in KINDS[kind]:
                adapter, which = edcp.adapt(model, method), (data, source + kind, seed, method)
                for number, case in enumerate(cases(data + kind, part)):
                    yield Trial(*which, "usual", number, *judged(adapter, model.task, profile, *case))
                for number, (scan, images) in enumerate(odd if method != "norm" else []):
                    adapter.reset()
                    nothing = torch.zeros(images[:, 0].shape, dtype=torch.uint8)
                    yield Trial(*which, scan, number, *judged(adapter, model.task, profile, images, nothing))
