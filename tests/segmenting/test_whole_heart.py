import csv

import nibabel
import numpy as np
import pytest
import torch

from edcp.adaptation.wrapping import adapt
from edcp.datasets.manifests.manifest import Case
from edcp.datasets.manifests.store import write_store
from edcp.datasets.phantoms.volumes import CHEST_LABELS, chest, chest_scan
from edcp.imaging.geometry import bounding_box, box_sides
from edcp.imaging.preprocess import process_case
from edcp.imaging.read import read_mask, read_scan
from edcp.networks.loading import load_model
from edcp.segmenting.matching import best_window
from edcp.segmenting.run import Options, segment
from edcp.tasks import TASKS
from edcp.training.calibration import calibrated
from edcp.training.loop import train
from edcp.training.settings import Training

TASK = TASKS["heart"].model_copy(
    update={"preprocessing": TASKS["heart"].preprocessing.model_copy(update={"size": (32,) * 3})}
)
AFFINE = np.diag([4.0, 4, 4, 1])


def write_chest(folder, seed, modality="CT"):
    """The scan goes on beyond the chest on one side or the other, so that the heart is never in its middle."""
    random = np.random.default_rng(seed)
    tissue = np.pad(chest(random, (56, 56, 56)), [random.permutation([0, 16]) for _ in range(3)], mode="edge")
    labels = np.select([CHEST_LABELS[tissue] == part for part in (820, 420, 500, 205)], [1, 2, 3, 4]).astype(np.uint8)
    paths = folder / f"{seed}.nii", folder / f"{seed}_label.nii"
    for array, path in zip((chest_scan(random, tissue, modality), labels), paths, strict=True):
        nibabel.Nifti1Image(array, AFFINE).to_filename(path)
    return Case(str(seed), *paths, "CT", str(seed))


def dice_on_the_labelled_crop(model, case):
    processed = process_case(case.image, case.mask, TASK)
    regions = adapt(model, "source").regions(torch.from_numpy(processed.images))[0].numpy()
    truths = [processed.labels[0] == label for label in TASK.labels]
    return np.mean([2 * (a & b).sum() / (a.sum() + b.sum()) for a, b in zip(regions, truths, strict=True)])


@pytest.mark.slow
def test_a_whole_chest_is_segmented_nearly_as_well_as_a_crop_by_its_labels(tmp_path):
    cases = [write_chest(tmp_path, seed) for seed in range(18)]
    seen, unseen = cases[:10], cases[10:]
    write_store(seen, TASK, tmp_path / "store.h5")
    training = Training(steps=200, batch_size=2, learning_rate=5e-3)
    train(tmp_path / "store.h5", [case.name for case in seen], TASK, training, tmp_path / "model")
    options = Options(method="source", references=tmp_path)
    segment(tmp_path / "model", [case.image for case in unseen], tmp_path / "out", options)
    with (tmp_path / "out/summary.csv").open() as file:
        found = [np.mean([float(row[f"{name}_dice"]) for name in TASK.regions]) for row in csv.DictReader(file)]
    cropped = [dice_on_the_labelled_crop(load_model(tmp_path / "model"), case) for case in unseen]
    print(f"Dice with the heart found: {np.round(found, 3)}, and cropped by labels: {np.round(cropped, 3)}")
    assert np.mean(cropped) > 0.5 and np.subtract(found, cropped).min() > -0.1


@pytest.mark.parametrize("modality", ["CT", "MR"])
def test_crops_of_ct_lead_to_the_heart_in_either_modality(tmp_path, modality):
    write_store([write_chest(tmp_path, seed) for seed in range(3)], TASK, tmp_path / "store.h5")
    settings = calibrated(TASK, tmp_path / "store.h5", ["0", "1", "2"]).preprocessing
    for seed in range(3, 9):
        case = write_chest(tmp_path, seed, modality)
        labels = read_mask(case.mask).array.T
        window = best_window(read_scan(case.image), settings)
        assert np.count_nonzero(labels[window]) > 0.98 * np.count_nonzero(labels)
        assert (box_sides(window) < 1.6 * box_sides(bounding_box(labels))).all()
