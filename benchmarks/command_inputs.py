"""The scans and models of commands.py. None of the scans was trained on."""

import csv
import json
import re
import shutil

import nibabel
import numpy as np
import torch
from bundle_training import step, write_bundle
from nnunet_training import SEQUENCES
from torch.nn.functional import interpolate

FULL_WIDTH = {2: (32, 64, 128, 256, 512), 3: (32, 64, 128, 256, 320)}
LARGE = (512, 512, 600)


def listed(manifest, domain):
    """Each case as its channels and its mask."""
    with manifest.open() as file:
        rows = [row for row in csv.DictReader(file) if row["domain"] == domain]
    return [([manifest.parent / row["image"]], manifest.parent / row["mask"]) for row in rows]


def brains(folder):
    files = [[case / f"{case.name}_{name}.nii.gz" for name in (*SEQUENCES, "seg")] for case in sorted(folder.iterdir())]
    return [(channels, mask) for *channels, mask in files[1::2]]


def enlarged(case, folder):
    """The same case, resampled to the size of a whole-body CT."""
    folder.mkdir(parents=True, exist_ok=True)
    for path, name, mode, kind in [
        (case[0][0], "scan", "trilinear", "int16"),
        (case[1], "mask", "nearest-exact", "u1"),
    ]:
        image = nibabel.load(path)
        array = interpolate(torch.tensor(image.get_fdata(dtype=np.float32))[None, None], LARGE, mode=mode)[0, 0]
        affine = image.affine @ np.diag([*np.divide(image.shape, LARGE), 1])
        nibabel.save(nibabel.Nifti1Image(array.round_().numpy().astype(kind), affine), folder / f"{name}.nii.gz")
    return [folder / "scan.nii.gz"], folder / "mask.nii.gz"


def link_scans(cases, folder, numbered):
    folder.mkdir(parents=True)
    for index, (channels, _) in enumerate(cases):
        for channel, path in enumerate(channels):
            (folder / f"case{index:03}{f'_{channel:04}' * numbered}.nii.gz").symlink_to(path)


def grown(small, results, wide=False, classes=None):
    """A copy of an nnU-Net folder that gives the same masks at the cost of a larger network.

    A `wide` one has nnU-Net's usual numbers of channels, as copies of the trained ones. Further `classes` never win.
    """
    from nnunetv2.utilities.get_network_from_plans import get_network_from_plans

    folder = shutil.copytree(small, results / small.parent.name / small.name)
    plans, dataset = (json.loads((folder / f"{name}.json").read_text()) for name in ("plans", "dataset"))
    architecture = plans["configurations"][small.name.split("__")[-1]]["architecture"]
    network = architecture["arch_kwargs"]
    if wide:
        network["features_per_stage"] = FULL_WIDTH[len(network["strides"][0])][: network["n_stages"]]
    dataset["labels"] |= {f"class {label}": label for label in range(len(dataset["labels"]), classes or 0)}
    outputs = len(dataset.get("regions_class_order") or dataset["labels"])
    larger = get_network_from_plans(*architecture.values(), len(dataset["channel_names"]), outputs).state_dict()
    for name, content in [("plans", plans), ("dataset", dataset)]:
        (folder / f"{name}.json").write_text(json.dumps(content))
    for path in folder.glob("fold_*/checkpoint_final.pth"):
        checkpoint = torch.load(path, weights_only=False)
        weights = {
            name: _repeated(name, old, larger[name].shape) for name, old in checkpoint["network_weights"].items()
        }
        torch.save(checkpoint | {"network_weights": weights}, path)
    return folder


def _repeated(name, weight, shape):
    reads = 0 if "transpconvs" in name else 1
    for axis, (old, new) in enumerate(zip(weight.shape, shape, strict=True)):
        source = torch.arange(new) % old
        if axis == 1 and re.match(r"decoder\.stages\.\d+\.convs\.0\.", name):  # it reads two maps side by side
            source = torch.cat([torch.arange(new // 2) % (old // 2) + start for start in (0, old // 2)])
        weight = weight.index_select(axis, source)
        if axis == reads and weight.ndim > 1:
            weight = (weight.movedim(axis, -1) / source.bincount()[source]).movedim(-1, axis).contiguous()
        elif "seg_layers" in name and weight.ndim == 1:
            weight[old:] -= 10
    return weight


def ct_bundle(folder):
    """An untrained bundle of a usual size for one organ in CT."""
    network = {"_target_": "UNet", "spatial_dims": 3, "in_channels": 1, "out_channels": 2, "num_res_units": 2}
    write_bundle(
        folder,
        network | {"channels": [16, 32, 64, 128, 256], "strides": [2] * 4, "norm": "batch"},
        [
            step("EnsureChannelFirstd"),
            step("Orientationd", axcodes="RAS"),
            step("Spacingd", pixdim=[1.5, 1.5, 2], mode="bilinear"),
            step("ScaleIntensityd"),
        ],
        {"_target_": "SlidingWindowInferer", "roi_size": [96] * 3, "sw_batch_size": 4, "overlap": 0.5},
        [
            step("Activationsd", "pred", softmax=True),
            step("Invertd", "pred", transform="@preprocessing", orig_keys="image", nearest_interp=False),
            step("AsDiscreted", "pred", argmax=True),
        ],
        ["CT"],
        ["background", "organ"],
    )
    return folder
