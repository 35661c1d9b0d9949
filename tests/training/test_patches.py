import nibabel
import numpy as np
import pytest
import torch

import edcp
from edcp.datasets.manifests.manifest import Case
from edcp.datasets.manifests.store import CaseStore, write_store
from edcp.training.loop import train
from edcp.training.patches import Patches
from edcp.training.settings import Training


def stored(folder, layout, sequences=(), **changes):
    """Two cases of unlike extents, each with one labelled voxel, which is its brightest."""
    sides = (8, 16, 16)[layout == "slices" :]
    settings = {"layout": layout, "channels": 1, "spacing": [1] * len(sides)} | changes
    task = edcp.Task(regions={"spot": [1]}, network="small-unet", windows={"size": sides}, preprocessing=settings)
    cases = []
    for name, shape in (("a", (60, 50, 12)), ("b", (12, 70, 5))):
        labels = np.zeros(shape, np.uint8)
        labels[7, 40, 3] = 1
        image = np.random.default_rng(0).random((*shape, *sequences), np.float32)
        image[7, 40, 3] = 4
        for kind, array in (("image", image), ("mask", labels)):
            nibabel.Nifti1Image(array, np.eye(4)).to_filename(folder / f"{name}-{kind}.nii")
        cases.append(Case(name, folder / f"{name}-image.nii", folder / f"{name}-mask.nii", "A", name))
    write_store(cases, task, folder / "cases.h5")
    return task


@pytest.mark.parametrize("layout", ["slices", "volume"])
def test_a_third_of_the_patches_hold_a_label_and_depend_only_on_the_step(tmp_path, layout):
    sides = stored(tmp_path, layout).windows.size
    with CaseStore(tmp_path / "cases.h5") as store:
        patches, again = (Patches(store, store.names, 30, 0, False, sides) for _ in range(2))
        first, (images, labels) = patches(0), patches(1)
        assert torch.equal(again(1)[0], images) and not torch.equal(first[0], images)
    assert images.shape == (30, 1, *sides) and torch.equal(images[:, 0] == 1, labels == 1)
    found = labels.flatten(1).any(1)
    assert found[::3].all() and found.sum() < 20


@pytest.mark.parametrize(("sequences", "repeats"), [((), True), ((3,), False)])
def test_a_model_remembers_whether_its_channels_were_sequences(tmp_path, sequences, repeats):
    task, out = stored(tmp_path, "slices", sequences, channels=3), tmp_path / "model.safetensors"
    train(tmp_path / "cases.h5", ["a", "b"], task, Training(steps=1, batch_size=2), out, "cpu")
    assert edcp.load_model(out).task.preprocessing.repeats_grey == repeats
