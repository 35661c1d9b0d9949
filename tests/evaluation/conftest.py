import functools

import nibabel
import numpy as np
import pytest
import torch
from PIL import Image

from edcp.datasets.manifests.manifest import Case
from edcp.datasets.manifests.splits import write_split
from edcp.datasets.manifests.store import write_store
from edcp.evaluation import feed
from edcp.evaluation.settings import Inputs
from edcp.networks.loading import load_model
from edcp.networks.model_file import save_model
from edcp.preprocessing import Preprocessing
from edcp.tasks import Task


def tiny_network(axes):
    """Its first region is what is brighter than 0.4, and its second what is brighter than 0.8."""
    convolution, norm = {2: (torch.nn.Conv2d, torch.nn.BatchNorm2d), 3: (torch.nn.Conv3d, torch.nn.BatchNorm3d)}[axes]
    network = torch.nn.Sequential(convolution(1, 2, 1), norm(2), convolution(2, 2, 1))
    with torch.no_grad():
        network[0].weight.fill_(1)
        network[0].bias.zero_()
        network[2].weight.fill_(5)
        network[2].bias.copy_(torch.tensor([-4, -8]))
    return network


def write_case(folder, domain, number, layout):
    generator = np.random.default_rng([number, *domain.encode()])
    labels = np.zeros((16, 16) if layout == "picture" else (16, 16, 4), np.uint8)
    labels[3:13, 3:13] = 1
    labels[6 : 8 + number % 3, 6:10] = 2
    pixels = (labels * 90 + generator.integers(0, 70, labels.shape)).astype(np.uint8)
    name = f"{domain}-{number}"
    paths = [folder / f"{name}-{kind}.{'png' if layout == 'picture' else 'nii'}" for kind in ("image", "mask")]
    for array, path in zip((pixels, labels), paths, strict=True):
        if layout == "picture":
            Image.fromarray(array).save(path)
        else:
            nibabel.save(nibabel.Nifti1Image(array, np.diag([2, 2, 5, 1])), path)
    return Case(name, *paths, domain, f"{domain} patient {number}")


@pytest.fixture
def make_inputs(tmp_path, monkeypatch):
    """Three domains of six cases: one to train on, two to tune on and three to report."""

    def make(layout="picture", domains=("A", "B", "C"), **settings):
        size = (4, 16, 16) if layout == "volume" else (16, 16)
        task = Task(
            regions={"outer": (1, 2), "inner": (2,)},
            network="unet3d" if layout == "volume" else "resunet34",
            preprocessing=Preprocessing(layout=layout, channels=1, size=size),
            **settings,
        )
        constructor = functools.partial(tiny_network, len(size))
        monkeypatch.setattr(feed, "load_model", functools.partial(load_model, constructor=constructor))
        stores, splits, models = ({domain: tmp_path / f"{domain}.{kind}" for domain in domains} for kind in "abc")
        for domain in domains:
            cases = [write_case(tmp_path, domain, number, layout) for number in range(6)]
            names = [case.name for case in cases]
            write_store(cases, task, stores[domain])
            write_split({"train": names[:1], "tune": names[1:3], "report": names[3:]}, splits[domain])
            save_model(constructor(), models[domain], task, {"source": domain})
        return task, Inputs(stores=stores, splits=splits, models={"plain": models}, device="cpu", precision="float32")

    return make
