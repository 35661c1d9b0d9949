"""How well `edcp segment --method source` agrees with a model's own tool, on scans of other spacings and orientations.

python benchmarks/agreement.py cardiac MODEL CARDIAC/cases.csv WORK     # an nnU-Net folder or a bundle
python benchmarks/agreement.py brats MODEL BRATS WORK

nnunet_training.py and bundle_training.py make the models, from other cases than these.
"""

import csv
import os
import subprocess
import sys
from pathlib import Path

import nibabel
import numpy as np
from nibabel.orientations import axcodes2ornt, io_orientation, ornt_transform
from scipy.ndimage import zoom
from scipy.spatial.transform import Rotation

# The stored axes, how much finer each axis is sampled, and a tilt in degrees.
CARDIAC = [("LPS", (1, 1, 1), 0), ("RAS", (1.3, 1.3, 1), 0), ("PLI", (0.8, 0.7, 1), 0), ("LAS", (1.1, 1.1, 2), 20)]
BRATS = [("LPS", (1, 1, 1), 0), ("RAS", (0.7, 0.7, 0.7), 0), ("PIL", (0.8, 0.6, 0.7), 0), ("LAS", (1, 1, 0.2), 20)]


def varied(path, axes, finer, tilt):
    image = nibabel.load(path)
    array = zoom(image.get_fdata(dtype=np.float32), finer, order=1)
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_euler("x", tilt, degrees=True).as_matrix()
    image = nibabel.Nifti1Image(array, turn @ image.affine @ np.diag([*np.divide(image.shape, array.shape), 1]))
    return image.as_reoriented(ornt_transform(io_orientation(image.affine), axcodes2ornt(axes)))


def write_scans(kind, source, folder, numbered):
    if kind == "cardiac":
        with source.open() as file:
            rows = list(csv.DictReader(file))
        unseen = [[row for row in rows if row["domain"] == domain][-4:] for domain in ("MnMs_B", "MnMs_A", "bSSFP")]
        cases = [[source.parent / row["image"]] for domain in unseen for row in domain]
    else:
        sequences = ("t1", "t1ce", "t2", "flair")
        cases = [[case / f"{case.name}_{name}.nii.gz" for name in sequences] for case in sorted(source.iterdir())[1::4]]
    folder.mkdir(parents=True)
    for index, channels in enumerate(cases):
        variant = (CARDIAC if kind == "cardiac" else BRATS)[index % 4]
        for channel, path in enumerate(channels):
            name = f"case{index:02}{variant[0]}" + f"_{channel:04}" * numbered
            nibabel.save(varied(path, *variant), folder / f"{name}.nii.gz")


def own_command(model, scans, out, workers=0):
    """The command of the model's own tool, and the variables that it needs."""
    if (model / "configs").is_dir():
        files = ["--config_file", model / "configs/inference.json", "--meta_file", model / "configs/metadata.json"]
        places = ["--bundle_root", model, "--dataset_dir", scans, "--output_dir", out]
        return [sys.executable, "-m", "monai.bundle", "run", *files, *places], {}
    trainer, plans, configuration = model.name.split("__")
    folds = [fold.name.removeprefix("fold_") for fold in sorted(model.glob("fold_*"))]
    which = ["-d", model.parent.name, "-tr", trainer, "-p", plans, "-c", configuration, "-f", *folds]
    how = ["-device", "cpu", "-npp", str(workers), "-nps", str(workers), "--disable_progress_bar"]
    return ["nnUNetv2_predict", "-i", scans, "-o", out, *which, *how], {"nnUNet_results": str(model.parents[1])}


def run(*command, **variables):
    subprocess.run(command, env=os.environ | variables, check=True, stdout=subprocess.DEVNULL)


def dice(first, second):
    return 2 * np.count_nonzero(first & second) / (np.count_nonzero(first) + np.count_nonzero(second))


def main(kind, model, source, work):
    scans, own = work / "imagesTs", work / "own"
    if not own.exists():
        write_scans(kind, source, scans, numbered=not (model / "configs").is_dir())
        command, variables = own_command(model, scans, own)
        run(*command, **variables)
    for precision in ("auto", "float32"):
        options = ["--method", "source", "--precision", precision, "--overwrite"]
        trust = ["--trust"] * (model / "configs").is_dir()
        run(sys.executable, "-m", "edcp", "segment", model, scans, "--out", work / precision, *options, *trust)
        for path in sorted(own.glob("*.nii.gz")):
            (mine,) = (work / precision).rglob(f"{path.name.split('.')[0]}*.nii.gz")
            theirs, ours = (np.asarray(nibabel.load(file).dataobj) for file in (path, mine))
            labels = [int(label) for label in np.union1d(theirs, ours) if label]
            scores = [f"{dice(theirs == n, ours == n):.4f} ({np.count_nonzero(theirs == n)})" for n in labels]
            print(precision, path.name, "Dice (voxels) of each label:", *scores)


if __name__ == "__main__":
    main(sys.argv[1], *(Path(argument).absolute() for argument in sys.argv[2:]))
