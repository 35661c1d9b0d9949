import nibabel
import numpy as np
import torch
from nibabel.orientations import axcodes2ornt, io_orientation, ornt_transform
from PIL import Image
from typer.testing import CliRunner

from edcp.cli.main import app

REGIONS = {"background": 0, "ball (whole)": [1, 2], "core": 2}


def blobs(seed, shape=(22, 26, 18)):
    """Two channels and their labels: a ball with a core, a far smaller ball, and an empty margin."""
    random = np.random.default_rng(seed)
    grid = np.stack(np.meshgrid(*(np.linspace(-1, 1, side) for side in shape), indexing="ij"), -1)
    radius = np.linalg.norm(grid - random.uniform(-0.25, 0, len(shape)), axis=-1)
    labels = ((radius < 0.6) | (np.linalg.norm(grid - 0.62, axis=-1) < 0.25)).astype(np.uint8) + (radius < 0.4)
    channels = np.stack([labels > 0, labels > 1]) * 100 + random.normal(50, 8, (2, *shape))
    channels[:, :2] = 0
    return channels.astype(np.float32), labels


def volume(array, spacing=(2, 2, 2), axes="RAS"):
    image = nibabel.Nifti1Image(array, np.diag([*spacing, 1.0]))
    return image.as_reoriented(ornt_transform(io_orientation(image.affine), axcodes2ornt(axes)))


def trained_nnunet(root):
    from benchmarks import nnunet_training

    root.mkdir(exist_ok=True)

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


def own_mask(folder, scans, folds=None, **options):
    from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor

    predictor = nnUNetPredictor(device=torch.device("cpu"), allow_tqdm=False)
    predictor.initialize_from_trained_model_folder(str(folder), folds)
    (scans.parent / "own").mkdir()
    predictor.predict_from_files_sequential(str(scans), str(scans.parent / "own"), **options)
    (path,) = (path for path in (scans.parent / "own").glob("case.*") if path.suffix in (".gz", ".png"))
    return np.asarray(Image.open(path) if path.suffix == ".png" else nibabel.load(path).dataobj)


def command(*words):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


def segmented(model, scans, out, *options):
    """The one mask that `edcp segment` writes."""
    from edcp.imaging.read import read_mask

    command("segment", model, scans, "--out", out, "--precision", "float32", *options)
    (mask,) = (path for path in out.rglob("[!.]*") if path.suffix in (".gz", ".png"))
    return read_mask(mask).array


def assert_agree(ours, theirs):
    labels = np.union1d(ours, theirs)
    assert len(labels) > 1 and ours.shape == theirs.shape
    for label in labels:
        first, second = ours == label, theirs == label
        assert 2 * (first & second).sum() >= 0.99 * (first.sum() + second.sum()), label
