"""Let nnU-Net plan, preprocess and briefly train on one core, with plans shrunk to take minutes.

python benchmarks/nnunet_training.py cardiac CARDIAC/cases.csv ROOT
python benchmarks/nnunet_training.py brats BRATS ROOT
python benchmarks/nnunet_training.py abdomen ABDOMEN/cases.csv ROOT
"""

import csv
import json
import multiprocessing.dummy
import multiprocessing.pool
import os
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import nibabel
import numpy as np
import torch

SEQUENCES = ("t1", "t1ce", "t2", "flair")
CPU = torch.device("cpu")


@contextmanager
def in_threads():
    """nnU-Net starts worker processes for every step, and each imports torch again."""
    with (
        patch("nnunetv2.utilities.utils.Pool", multiprocessing.pool.ThreadPool),
        patch("multiprocessing.get_context", lambda *_: multiprocessing.dummy),
    ):
        yield


def environment(root):
    folders = {f"nnUNet_{name}": str(root / f"nnUNet_{name}") for name in ("raw", "preprocessed", "results")}
    return patch.dict(os.environ, folders, nnUNet_n_proc_DA="1")


def write_dataset(root, name, cases, **description):
    """`cases` yields a name, one NIfTI file for each channel, and the labels as an image."""
    folder = root / "nnUNet_raw" / name
    for part in ("imagesTr", "labelsTr"):
        (folder / part).mkdir(parents=True)
    for case, channels, labels in cases:
        for index, channel in enumerate(channels):
            (folder / "imagesTr" / f"{case}_{index:04}.nii.gz").symlink_to(channel.resolve())
        nibabel.save(labels, folder / "labelsTr" / f"{case}.nii.gz")
    description |= {"numTraining": len(list((folder / "labelsTr").iterdir())), "file_ending": ".nii.gz"}
    (folder / "dataset.json").write_text(json.dumps(description))


def shrink(configuration, spacing, patch_size, features, batch_size):
    stages, axes = len(features), len(patch_size)
    configuration |= {"spacing": spacing, "patch_size": patch_size, "batch_size": batch_size}
    network = configuration["architecture"]["arch_kwargs"]
    network |= {
        "n_stages": stages,
        "features_per_stage": features,
        "kernel_sizes": [[3] * axes] * stages,
        "strides": [[1] * axes] + [[2] * axes] * (stages - 1),
        "n_conv_per_stage_decoder": [1] * (stages - 1),
    }
    network |= {"n_blocks_per_stage": [1] * stages} if "n_blocks_per_stage" in network else {}
    network |= {"n_conv_per_stage": [2] * stages} if "n_conv_per_stage" in network else {}


def train(root, name, configuration, folds, epochs, steps, planner="ExperimentPlanner", **shrunk):
    """The results folder. Adam stands in for nnU-Net's SGD, which needs far more steps."""
    with environment(root), in_threads():
        from nnunetv2.experiment_planning import plan_and_preprocess_api as api
        from nnunetv2.run.run_training import get_trainer_from_args
        from nnunetv2.training.lr_scheduler.polylr import PolyLRScheduler

        number = int(name[7:10])
        extractor = api.DatasetFingerprintExtractor(number, 1)
        extractor.num_foreground_voxels_for_intensitystats = 10_000
        extractor.run()
        plans_name = api.plan_experiments([number], planner)
        path = root / "nnUNet_preprocessed" / name / f"{plans_name}.json"
        plans = json.loads(path.read_text())
        shrink(plans["configurations"][configuration], **shrunk)
        path.write_text(json.dumps(plans))
        api.preprocess([number], plans_name, [configuration], [1])
        os.environ.update(nnUNet_n_proc_DA="0")  # augment in this process; the planner refuses 0
        for fold in folds:
            torch.manual_seed(0)
            np.random.seed(0)
            trainer = get_trainer_from_args(name, configuration, fold, plans_identifier=plans_name, device=CPU)
            trainer.num_epochs, trainer.num_iterations_per_epoch, trainer.num_val_iterations_per_epoch = (
                epochs,
                steps,
                2,
            )
            trainer.initialize()
            trainer.optimizer = torch.optim.Adam(trainer.network.parameters())
            trainer.lr_scheduler = PolyLRScheduler(trainer.optimizer, 5e-3, epochs)
            trainer.logger.plot_progress_png = lambda _: None
            trainer.run_training()
        return Path(trainer.output_folder_base)


def first_cases(manifest, domain, count):
    with manifest.open() as file:
        rows = [row for row in csv.DictReader(file) if row["domain"] == domain][:count]
    return ((r["patient"], [manifest.parent / r["image"]], nibabel.load(manifest.parent / r["mask"])) for r in rows)


def cardiac(manifest, root):
    cases = first_cases(manifest, "MnMs_B", 50)
    labels = {"background": 0, "LV": 1, "MYO": 2, "RV": 3}
    write_dataset(root, "Dataset001_Cardiac", cases, channel_names={"0": "cine"}, labels=labels)
    shrunk = {"spacing": [1.875] * 2, "patch_size": [128] * 2, "features": [12, 24, 48, 64, 64], "batch_size": 4}
    return train(root, "Dataset001_Cardiac", "2d", ["all"], epochs=28, steps=50, **shrunk)


def brats(folder, root):
    def case(path):
        mask = nibabel.load(path / f"{path.name}_seg.nii.gz")
        labels = nibabel.Nifti1Image(np.asarray(mask.dataobj).clip(max=3).astype(np.uint8), mask.affine)
        return path.name, [path / f"{path.name}_{sequence}.nii.gz" for sequence in SEQUENCES], labels

    write_dataset(
        root,
        "Dataset002_BraTS",
        map(case, sorted(folder.iterdir())[::2]),
        channel_names=dict(enumerate(SEQUENCES)),
        labels={"background": 0, "whole tumor": [1, 2, 3], "tumor core": [1, 3], "enhancing tumor": 3},
        regions_class_order=[2, 1, 3],
    )
    shrunk = {"spacing": [3.0] * 3, "patch_size": [32, 40, 32], "features": [8, 16, 32], "batch_size": 2}
    return train(root, "Dataset002_BraTS", "3d_fullres", [0, 1], 8, 30, "nnUNetPlannerResEncM", **shrunk)


def abdomen(manifest, root):
    cases = first_cases(manifest, "CT", 20)
    labels = {"background": 0, "liver": 1, "right kidney": 2, "left kidney": 3, "spleen": 4}
    write_dataset(root, "Dataset003_Abdomen", cases, channel_names={"0": "CT"}, labels=labels)
    shrunk = {"spacing": [7.7, 5.0, 5.0], "patch_size": [16, 40, 40], "features": [16, 32, 48, 64], "batch_size": 2}
    return train(root, "Dataset003_Abdomen", "3d_fullres", [0, 1], epochs=24, steps=50, **shrunk)


if __name__ == "__main__":
    print({"cardiac": cardiac, "brats": brats, "abdomen": abdomen}[sys.argv[1]](*map(Path, sys.argv[2:])))
