"""The oracle is MONAI's own run of the bundle."""

import json
import shutil
import sys

import nibabel
import numpy as np
import pytest
import torch
from monai import bundle
from PIL import Image

import edcp
from benchmarks.bundle_training import step, write_bundle
from edcp.imaging.read import read_scan
from tests.importers.helpers import assert_agree, blobs, command, segmented, volume

pytestmark = pytest.mark.filterwarnings("ignore")
FIRST, SCALE = step("EnsureChannelFirstd"), step("ScaleIntensityd", minv=-3, maxv=3)
RESAMPLE = [step("Orientationd", axcodes="RAS"), step("Spacingd", pixdim=[2, 2, 3])]
SOFTMAX, ARGMAX = step("Activationsd", "pred", softmax=True), step("AsDiscreted", "pred", argmax=True)
SIGMOID = [step("Activationsd", "pred", sigmoid=True), step("AsDiscreted", "pred", threshold=0.5)]
INVERT = step("Invertd", "pred", transform="@preprocessing", orig_keys="image", nearest_interp=False)
MERGE = step("Lambdad", "pred", func="$lambda x: torch.where(x[[2]] > 0, 4, torch.where(x[[0]] > 0, 1, 2 * x[[1]]))")
WINDOWS = {"_target_": "SlidingWindowInferer", "roi_size": [12, 12, 24], "overlap": 0.4}
SIMPLE = {"_target_": "SimpleInferer"}
KINDS = {
    "windows": (3, 1, [FIRST, *RESAMPLE, SCALE], WINDOWS | {"mode": "gaussian"}, [SOFTMAX, INVERT, ARGMAX]),
    "cropped, cut, then inverted": (
        3,
        1,
        [FIRST, *RESAMPLE, step("CropForegroundd", source_key="image"), SCALE],
        WINDOWS | {"padding_mode": "replicate"},
        [ARGMAX, step("KeepLargestConnectedComponentd", "pred"), INVERT | {"nearest_interp": True}],
    ),
    "left to the writer": (3, 1, [FIRST, RESAMPLE[0], SCALE], WINDOWS, [ARGMAX]),
    "slices": (2, 1, [FIRST, SCALE], {"_target_": "SliceInferer", "roi_size": [16, 16], "spatial_dim": 2}, [ARGMAX]),
    "sequences and merged regions": (3, 2, [FIRST, SCALE], WINDOWS, [*SIGMOID, MERGE]),
    "picture": (2, 3, [FIRST, step("Resized", spatial_size=[16, 24]), SCALE], SIMPLE, [INVERT, ARGMAX]),
}


def make(folder, axes, channels, before, inferer, after):
    network = {"_target_": "UNet", "spatial_dims": axes, "in_channels": channels, "out_channels": 3}
    names = ["T1", "T2", "T3"][:channels], ["background", "ball", "core"]
    write_bundle(folder, network | {"channels": [4, 4], "strides": [2]}, before, inferer, after, *names)
    return folder


def write_scan(folder, channels):
    folder.mkdir()
    if channels == 3:
        Image.fromarray(blobs(0, (30, 20, 3))[0][0].astype(np.uint8)).save(folder / "case.png")
    else:
        array = np.stack(blobs(0, (20, 23, 9))[0][:channels], -1).squeeze()
        nibabel.save(volume(array, (1.7, 2.4, 4), "PIL"), folder / "case.nii.gz")
    return folder


def edit(folder, **values):
    path = folder / "configs/inference.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | values))


@pytest.mark.parametrize("kind", ["windows", "slices", "picture", "left to the writer"])
def test_the_likeliest_of_the_probability_maps_is_the_mask(tmp_path, kind):
    folder, scans = make(tmp_path / "bundle", *KINDS[kind]), write_scan(tmp_path / "scans", KINDS[kind][1])
    command("segment", folder, scans, "--out", out := tmp_path / "masks", "--trust", "--probabilities")
    mask, *maps = (read_scan(path) for path in sorted(out.glob("case_*")))
    ball, core = (each.array / each.full_scale for each in maps)
    assert np.mean(np.argmax([1 - ball - core, ball, core], 0) == mask.array) > 0.97 and len(np.unique(mask.array)) > 1


@pytest.mark.parametrize("kind", KINDS)
def test_masks_agree_with_the_bundles_own_run(tmp_path, kind):
    folder, scans = make(tmp_path / "bundle", *KINDS[kind]), write_scan(tmp_path / "scans", KINDS[kind][1])
    places = {"bundle_root": str(folder), "dataset_dir": str(scans), "output_dir": str(tmp_path / "own")}
    writer = f"postprocessing::transforms::{len(KINDS[kind][-1])}::resample"
    files = {"config_file": str(folder / "configs/inference.json"), "meta_file": str(folder / "configs/metadata.json")}
    bundle.run(**files, **places, **{writer: kind == "left to the writer"})
    theirs = nibabel.load(tmp_path / "own/case.nii.gz").get_fdata().squeeze().round()
    assert_agree(segmented(folder, scans, tmp_path / "masks", "--trust"), theirs.T if kind == "picture" else theirs)


def test_inverting_leaves_the_images_intensities_out_of_the_prediction(tmp_path):
    before, scans = [step("NormalizeIntensityd", nonzero=True, channel_wise=True)], write_scan(tmp_path / "scans", 2)
    plain = make(tmp_path / "plain", 3, 2, before, WINDOWS, [*SIGMOID, MERGE])
    inverted = make(tmp_path / "inverted", 3, 2, before, WINDOWS, [SIGMOID[0], INVERT, SIGMOID[1], MERGE])
    masks = [segmented(folder, scans, folder / "masks", "--trust") for folder in (plain, inverted)]
    assert np.array_equal(*masks) and set(np.unique(masks)) == {0, 1, 2, 4}


def test_the_task_has_the_labels_that_the_postprocessing_makes(tmp_path):
    task = edcp.load_model(make(tmp_path / "merged", *KINDS["sequences and merged regions"]), trust=True).task
    assert task.regions == {"label 1": (1,), "label 2": (2,), "label 4": (4,)}
    assert task.activation == "sigmoid" and task.preprocessing.channel_names == ("T1", "T2")
    task = edcp.load_model(make(tmp_path / "plain", *KINDS["windows"]), trust=True).task
    assert task.regions == {"ball": (1,), "core": (2,)} and task.activation == "softmax"


def test_overlapping_masks_need_a_task_for_their_labels(tmp_path):
    folder = make(tmp_path / "bundle", 3, 2, [SCALE], WINDOWS, SIGMOID)
    with pytest.raises(edcp.InputError, match=r"3 masks.*--task"):
        edcp.load_model(folder, trust=True)
    mask = segmented(folder, write_scan(tmp_path / "scans", 2), tmp_path / "masks", "--trust", "--task", "brats")
    assert set(np.unique(mask)) == {0, 1, 2, 4}


def test_the_imported_file_carries_the_scripts_and_no_data_paths(tmp_path):
    folder = make(tmp_path / "bundle", 3, 1, [FIRST, step("scripts.mine.Scaled")], WINDOWS, [ARGMAX])
    (folder / "scripts").mkdir()
    (folder / "scripts/mine.py").write_text("from monai.transforms import NormalizeIntensityd as Scaled")
    scans, path = write_scan(tmp_path / "scans", 1), tmp_path / "model.safetensors"
    expected = segmented(folder, scans, tmp_path / "first", "--trust")
    command("import", folder, "--trust", "--out", path)
    shutil.rmtree(folder)
    assert np.array_equal(segmented(path, scans, tmp_path / "second", "--trust"), expected)
    assert b"imagesTs" not in path.read_bytes() and "scripts" not in sys.modules
    with pytest.raises(edcp.InputError, match="--trust"):
        edcp.load_model(path)


def test_nothing_runs_without_trust(tmp_path):
    folder = make(tmp_path / "bundle", *KINDS["windows"])
    edit(folder, network_def=f"$open({str(tmp_path / 'mark')!r}, 'w')")
    with pytest.raises(edcp.InputError, match=r"import glob.*--trust"):
        edcp.load_model(folder)
    assert not (tmp_path / "mark").exists()


def test_the_weights_are_those_that_the_bundle_loads(tmp_path):
    folder = make(tmp_path / "bundle", *KINDS["windows"])
    first = torch.load(folder / "models/model.pt")
    second = {name: value + 1 for name, value in first.items()}
    torch.save({"net": second, "ema": first}, folder / "models/fine.pt")
    path = "$@bundle_root + '/models/fine.pt'"
    edit(folder, loader={"_target_": "CheckpointLoader", "load_path": path, "load_dict": {"net": "@network"}})
    torch.testing.assert_close(edcp.load_model(folder, trust=True).state_dict(), second)
    torch.testing.assert_close(edcp.load_model(folder, trust=True, checkpoint="model.pt").state_dict(), first)


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ({"network_def": {"_target_": "BasicUNet", "img_size": 96}}, "unexpected keyword argument 'img_size'"),
        ({"inferer": {"_target_": "PatchInferer"}}, "PatchInferer"),
        ({"inferer": WINDOWS | {"roi_size": [-1, 8, 8]}}, "roi_size"),
        ({"postprocessing": {"_target_": "Compose", "transforms": [INVERT]}}, "no softmax"),
        ({"preprocessing": step("LoadImaged", ["arterial", "venous"])}, "one key"),
        ({"preprocessing": step("LoadImaged", as_closest_canonical=True)}, "as_closest_canonical"),
    ],
)
def test_what_we_would_run_otherwise_than_the_bundle_is_refused(tmp_path, values, reason):
    folder = make(tmp_path / "bundle", 3, 1, [FIRST], WINDOWS, [ARGMAX])
    edit(folder, **values)
    with pytest.raises(edcp.InputError, match=reason):
        edcp.load_model(folder, trust=True)
