"""Write a MONAI bundle in the model zoo's form, with a network trained briefly on the cardiac sample.

python benchmarks/bundle_training.py CARDIAC/cases.csv BUNDLE
"""

import csv
import json
import sys
from pathlib import Path

import torch
from monai import transforms
from monai.bundle import ConfigParser
from monai.losses import DiceCELoss


def step(name, keys="image", **options):
    return {"_target_": name, "keys": keys, **options}


def write_bundle(folder, network, before, inferer, after, inputs, outputs):
    """`before` follows the loader, and `after` comes before the writer. Returns the untrained network."""
    saving = step("SaveImaged", "pred", output_dir="@output_dir", output_postfix="", separate_folder=False)
    config = {
        "imports": ["$import glob", "$import os"],
        "bundle_root": ".",
        "dataset_dir": "/data/imagesTs",
        "output_dir": "$@bundle_root + '/eval'",
        "output_ext": ".nii.gz",
        "datalist": "$sorted(glob.glob(@dataset_dir + '/*'))",
        "device": "$torch.device('cuda:0' if torch.cuda.is_available() else 'cpu')",
        "network_def": network,
        "network": "$@network_def.to(@device)",
        "preprocessing": {"_target_": "Compose", "transforms": [step("LoadImaged"), *before]},
        "dataset": {"_target_": "Dataset", "data": "$[{'image': i} for i in @datalist]", "transform": "@preprocessing"},
        "dataloader": {"_target_": "DataLoader", "dataset": "@dataset"},
        "inferer": inferer,
        "postprocessing": {"_target_": "Compose", "transforms": [*after, saving | {"output_ext": "@output_ext"}]},
        "loader": {
            "_target_": "CheckpointLoader",
            "load_path": "$os.path.join(@bundle_root, 'models', 'model.pt')",
            "load_dict": {"model": "@network"},
        },
        "evaluator": {
            "_target_": "SupervisedEvaluator",
            "device": "@device",
            "val_data_loader": "@dataloader",
            "network": "@network",
            "inferer": "@inferer",
            "postprocessing": "@postprocessing",
            "val_handlers": ["@loader"],
        },
        "run": ["$@evaluator.run()"],
    }
    form = {
        side: {key: {"num_channels": len(names), "channel_def": dict(enumerate(names))}}
        for side, key, names in (("inputs", "image", inputs), ("outputs", "pred", outputs))
    }
    for part in ("configs", "models"):
        (folder / part).mkdir(parents=True)
    (folder / "configs/inference.json").write_text(json.dumps(config, indent=2))
    (folder / "configs/metadata.json").write_text(json.dumps({"version": "0.1.0", "network_data_format": form}))
    torch.manual_seed(0)
    model = ConfigParser(config).get_parsed_content("network_def")
    torch.save(model.state_dict(), folder / "models/model.pt")
    return model


def cardiac(manifest, folder, steps=400):
    size, spacing = [64, 64, 8], [2.5, 2.5, 10]
    network = {"_target_": "UNet", "spatial_dims": 3, "in_channels": 1, "out_channels": 4, "num_res_units": 1}
    model = write_bundle(
        folder,
        network | {"channels": [12, 24, 48], "strides": [[2, 2, 1], 2]},
        [
            step("EnsureChannelFirstd"),
            step("Orientationd", axcodes="RAS"),
            step("Spacingd", pixdim=spacing, mode="bilinear"),
            step("NormalizeIntensityd"),
        ],
        {"_target_": "SlidingWindowInferer", "roi_size": size, "overlap": 0.5, "mode": "gaussian"},
        [
            step("Activationsd", "pred", softmax=True),
            step("Invertd", "pred", transform="@preprocessing", orig_keys="image", nearest_interp=False),
            step("AsDiscreted", "pred", argmax=True),
            step("KeepLargestConnectedComponentd", "pred"),
        ],
        ["cine"],
        ["background", "LV", "MYO", "RV"],
    )
    both = ["image", "mask"]
    load = transforms.Compose(
        [
            transforms.LoadImaged(both, ensure_channel_first=True),
            transforms.Orientationd(both, "RAS"),
            transforms.Spacingd(both, spacing, mode=["bilinear", "nearest"]),
            transforms.NormalizeIntensityd("image"),
            transforms.SpatialPadd(both, size),
        ]
    )
    with manifest.open() as file:
        rows = [row for row in csv.DictReader(file) if row["domain"] == "MnMs_B"][:50]
    cases = [load({key: manifest.parent / row[key] for key in both}) for row in rows]
    crop = transforms.RandSpatialCropd(both, size).set_random_state(0)
    optimizer, loss = torch.optim.Adam(model.parameters(), 5e-3), DiceCELoss(to_onehot_y=True, softmax=True)
    for _ in range(steps):
        batch = [crop(cases[index]) for index in torch.randint(len(cases), (2,))]
        images, masks = (torch.stack([case[key].as_tensor() for case in batch]) for key in both)
        optimizer.zero_grad()
        loss(model(images), masks).backward()
        optimizer.step()
    torch.save(model.state_dict(), folder / "models/model.pt")


if __name__ == "__main__":
    cardiac(*map(Path, sys.argv[1:]))
