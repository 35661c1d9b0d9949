import sys

import nibabel
import pytest
import torch

from benchmarks import nnunet_training
from tests.importers.helpers import blobs, volume

REGIONS = {"background": 0, "ball (whole)": [1, 2], "core": 2}


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    root = tmp_path_factory.mktemp("nnunet")

    def case(seed):
        channels, labels = blobs(seed)
        files = [root / f"{seed}{name}.nii.gz" for name in "ab"]
        for channel, file in zip(channels, files, strict=True):
            nibabel.save(volume(channel), file)
        return f"case{seed}", files, volume(labels)

    description = {"channel_names": {"0": "T1", "1": "T2"}, "labels": REGIONS, "regions_class_order": [1, 2]}
    nnunet_training.write_dataset(root, "Dataset001_Blobs", map(case, range(5)), **description)
    shrunk = {"spacing": [2.0] * 3, "patch_size": [12, 16, 16], "features": [6, 6, 6], "batch_size": 2}
    with torch.random.fork_rng():
        return nnunet_training.train(root, "Dataset001_Blobs", "3d_fullres", [0, 1], 1, 40, **shrunk)


@pytest.fixture(autouse=True)
def leave_the_process_alone(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr("edcp.process.tune_process", lambda: None)
