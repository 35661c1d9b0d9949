import itertools
import subprocess
import sys

import h5py
import nibabel
import numpy as np
import pytest
import torch
from PIL import Image

from edcp.datasets.manifests.manifest import Case
from edcp.datasets.manifests.store import CaseStore, write_store
from edcp.errors import InputError
from edcp.imaging.geometry import oriented, resize, resize_labels, whole_box
from edcp.imaging.intensity import scale_intensities
from edcp.imaging.preprocess import crop_box, network_input, process_case
from edcp.imaging.restore import restore_labels
from edcp.imaging.scan import Scan
from edcp.preprocessing import Preprocessing
from edcp.tasks import TASKS
from edcp.training.calibration import calibrated
from edcp.training.loss import targets

RANDOM = np.random.default_rng(0)
VOLUME = RANDOM.uniform(1, 100, (20, 24, 16)).astype(np.float32)
LABELS = np.zeros(VOLUME.shape, np.uint8)
LABELS[4:14, 2:12, 3:13], LABELS[5:8, 4:9, 6:8], LABELS[9:12, 4:6, 5:9] = 2, 1, 4
AFFINE = np.diag([1.0, 2.0, 3.0, 1.0])
ORIENTATIONS = [
    np.column_stack([axes, signs])
    for axes in itertools.permutations(range(3))
    for signs in itertools.product((1, -1), repeat=3)
]


def task_like(name, **changes):
    settings = Preprocessing(**TASKS[name].preprocessing.model_dump() | changes)
    return TASKS[name].model_copy(update={"preprocessing": settings})


def write_volumes(folder, volume=VOLUME, labels=LABELS, mask_affine=AFFINE):
    nibabel.Nifti1Image(volume, AFFINE).to_filename(folder / "image.nii")
    nibabel.Nifti1Image(labels, mask_affine).to_filename(folder / "mask.nii")
    return folder / "image.nii", folder / "mask.nii"


@pytest.mark.parametrize("shape", [(7, 40), (30, 9), (25, 30, 33)])
def test_resizing_matches_torch(shape):
    array = VOLUME if len(shape) == 3 else VOLUME[0]
    tensor = torch.from_numpy(array)[None, None]
    smooth = {"mode": "trilinear"} if len(shape) == 3 else {"mode": "bilinear", "antialias": True}
    interpolate = torch.nn.functional.interpolate
    np.testing.assert_allclose(resize(array, shape), interpolate(tensor, shape, **smooth)[0, 0], atol=1e-3)
    assert np.array_equal(resize_labels(array, shape), interpolate(tensor, shape, mode="nearest-exact")[0, 0])


@pytest.mark.parametrize("task", [task_like("brats", size=(48, 40)), task_like("heart", size=(24, 24, 24))])
def test_every_orientation_gives_one_input_and_gets_its_own_mask_back(task):
    inputs = []
    for orientation in ORIENTATIONS:
        image, mask = (nibabel.Nifti1Image(array, AFFINE).as_reoriented(orientation) for array in (VOLUME, LABELS))
        scan, truth = Scan(np.asarray(image.dataobj), image.affine), np.asarray(mask.dataobj)
        upright = oriented(truth, scan.affine)
        box = crop_box(upright.shape, task.preprocessing, upright)
        inputs.append(network_input(scan, box, task.preprocessing))
        seen = resize_labels(upright[box], (*inputs[-1].shape[:1], *task.preprocessing.size)[-3:])
        seen = seen.reshape(-1, *task.preprocessing.size)
        logits = 20 * targets(torch.from_numpy(seen.copy()), task).numpy() - 10
        assert np.array_equal(restore_labels(logits, scan, box, task), truth)
    assert all(np.array_equal(other, inputs[0]) for other in inputs)


def test_slices_are_axial_and_scaled_by_the_whole_volume(tmp_path):
    volume = VOLUME * (LABELS > 0)
    case = process_case(*write_volumes(tmp_path, volume), task_like("brats", size=(24, 20), slice_step=3))
    expected = np.minimum(1, volume / np.percentile(volume[volume > 0], 99.5))
    np.testing.assert_allclose(case.images[:, 0], expected.T[::3], rtol=1e-5)
    assert np.array_equal(case.labels, LABELS.T[::3])
    assert case.spacing == (9, 2, 1)


def test_the_published_protocol_keeps_tumour_slices_of_a_central_cube(tmp_path):
    case = process_case(*write_volumes(tmp_path), task_like("brats-published", size=(12, 12), crop_side=12))
    expected = (VOLUME - VOLUME.min()) / np.ptp(VOLUME)
    np.testing.assert_allclose(case.images[:, 0], expected[4:16, 6:18, 3:13].T, atol=1e-6)


def test_the_heart_is_cropped_by_its_labels_and_clipped(tmp_path):
    case = process_case(*write_volumes(tmp_path), task_like("heart", size=(12, 12, 12)))
    assert np.array_equal(case.labels[0], LABELS[3:15, 1:13, 2:14].T)
    assert (case.images == 1).mean() == pytest.approx(0.02, abs=0.002)
    assert case.spacing == (3, 2, 1)


@pytest.mark.parametrize(
    ("disc", "expected"),
    [
        (np.s_[40:60, 70:90], np.s_[25:75, 55:105]),
        (np.s_[0:20, 110:130], np.s_[0:50, 80:130]),
        (np.s_[20:80, 30:100], np.s_[0:100, 0:130]),
    ],
)
def test_the_disc_crop_is_centred_stays_inside_and_spares_a_crop(disc, expected):
    labels = np.zeros((100, 130), np.uint8)
    labels[disc] = 1
    assert crop_box(labels.shape, task_like("fundus", crop_side=50).preprocessing, labels) == expected


PICTURE = RANDOM.integers([10, 30, 50], [200, 100, 60], (8, 8, 3), dtype=np.uint8)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, (PICTURE - PICTURE.min()) / np.ptp(PICTURE)),
        ({"intensity": "z-score"}, (PICTURE - PICTURE.mean()) / PICTURE.std()),
        ({"intensity": "window", "window": (40, 90)}, np.clip((PICTURE - 40.0) / 50, 0, 1)),
        ({"intensity": "mean-std", "mean": (0, 1, 2), "std": (3, 4, 5)}, (PICTURE / 255 - [0, 1, 2]) / [3, 4, 5]),
    ],
)
def test_intensities_follow_their_formula(options, expected):
    images = network_input(Scan(PICTURE), whole_box((8, 8)), Preprocessing(size=(8, 8), **options))
    assert images.dtype == np.float32
    np.testing.assert_allclose(images[0], expected.transpose(2, 0, 1), atol=1e-5)


@pytest.mark.parametrize("intensity", ["min-max", "percentile", "z-score"])
def test_a_blank_picture_stays_finite(intensity):
    settings = Preprocessing(size=(4, 4), intensity=intensity)
    assert not network_input(Scan(np.zeros((8, 8), np.uint8)), whole_box((8, 8)), settings).any()


def test_a_volume_of_several_sequences_keeps_them_as_channels(tmp_path):
    paths = write_volumes(tmp_path, np.stack([VOLUME, VOLUME / 2], axis=-1))
    images = process_case(*paths, task_like("brats", size=(8, 8), channels=2, from_zero=True)).images
    np.testing.assert_allclose(images[:, 0], 2 * images[:, 1], rtol=1e-5)
    with pytest.raises(InputError, match="2 channels, but the task takes 1"):
        process_case(*paths, TASKS["brats"])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"labels": LABELS[1:]}, "19x24x16"),
        ({"labels": LABELS.astype(np.int16) * 257}, "unknown labels"),
        ({"mask_affine": np.diag([-1.0, 2, 3, 1])}, "affine"),
    ],
)
def test_a_mask_that_does_not_fit_is_refused(tmp_path, change, cause):
    with pytest.raises(InputError, match=rf"mask\.nii: .*{cause}"):
        process_case(*write_volumes(tmp_path, **change), TASKS["brats"])


def test_empty_slices_and_a_store_compressed_with_lzf_are_read_whole(tmp_path):
    task, paths = task_like("brats", size=(8, 8)), write_volumes(tmp_path, VOLUME * (LABELS > 0))
    write_store([Case("a", *paths, "A", "a")], task, tmp_path / "a.h5")
    expected = process_case(*paths, task)
    assert not expected.images[0].any()
    for as_first_released in (False, True):
        if as_first_released:
            with h5py.File(tmp_path / "a.h5", "r+") as file:
                del file["cases/0/images"]
                file.create_dataset("cases/0/images", data=expected.images, chunks=(1, 1, 8, 8), compression="lzf")
        with CaseStore(tmp_path / "a.h5") as store:
            assert np.array_equal(store.images("a"), expected.images)
            assert np.array_equal(store.labels("a"), expected.labels)


@pytest.mark.parametrize("name", ["brats", "heart"])
def test_rows_are_what_hdf5_itself_reads(tmp_path, name):
    task = task_like(name, size=(8, 8) if name == "brats" else (8, 8, 8))
    paths = write_volumes(tmp_path, VOLUME * (LABELS > 0))
    write_store([Case(case, *paths, "A", case) for case in "ab"], task, tmp_path / "a.h5")
    with CaseStore(tmp_path / "a.h5") as store, h5py.File(tmp_path / "a.h5", locking=False) as file:
        for rows in (slice(None), slice(0), slice(3, 99), slice(1, None, 4)):
            for kind in ("images", "labels"):
                found, expected = getattr(store, kind)("b", rows), file[f"cases/1/{kind}"][rows]
                np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("name", ["brats", "heart"])
def test_a_store_that_is_cut_while_open_is_named(tmp_path, name):
    task, path = task_like(name, size=(8, 8) if name == "brats" else (8, 8, 8)), tmp_path / "a.h5"
    write_store([Case("a", *write_volumes(tmp_path), "A", "a")], task, path)
    with CaseStore(path) as store:
        store.images("a")
        path.write_bytes(b"")
        with pytest.raises(InputError, match=r"a\.h5.*truncated"):
            store.images("a")


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int32, np.float32])
@pytest.mark.parametrize("percent", [0.1, 50, 99.5, 100])
def test_the_percentile_is_numpys(dtype, percent):
    settings = task_like("brats", percentile=percent, from_zero=True).preprocessing
    for count in (1, 2, 7, 5000):
        volume = np.pad(np.random.default_rng(count).uniform(1, 250, count).astype(dtype), 3)
        images = np.ones((1, 1, 1, 1), np.float32)
        scale_intensities(images, volume, [1], settings)
        assert 1 / images.item() == pytest.approx(np.percentile(volume[3:-3], percent), rel=1e-6)


def test_the_store_keeps_order_and_has_the_same_bytes_on_any_number_of_threads(tmp_path):
    task, paths = task_like("brats", size=(8, 8)), write_volumes(tmp_path)
    cases = [Case(name, *paths, "A", f"patient {name}") for name in ("z", "é/1", "a")]
    for workers in (1, 3):
        write_store(cases, task, tmp_path / f"{workers}.h5", workers)
    assert (tmp_path / "1.h5").read_bytes() == (tmp_path / "3.h5").read_bytes()
    with CaseStore(tmp_path / "1.h5") as store:
        assert (store.names, store.patient("é/1"), store.length("a")) == (["z", "é/1", "a"], "patient é/1", 16)
        assert np.array_equal(store.images("a", slice(2, 5)), process_case(*paths, task).images[2:5])
        assert store.spacing("z") == (3, 6, 2.5)
    with h5py.File(tmp_path / "1.h5", "r+") as file:
        file.attrs["version"] = 99
    with pytest.raises(InputError, match="version 99"):
        CaseStore(tmp_path / "1.h5")


def test_calibration_measures_the_training_crops(tmp_path):
    heart = task_like("heart", size=(12, 12, 12))
    write_store([Case("a", *write_volumes(tmp_path), "A", "a")], heart, tmp_path / "a.h5")
    calibration = calibrated(heart, tmp_path / "a.h5", ["a"]).preprocessing.calibration
    assert (calibration.share, calibration.millimetres) == (pytest.approx(10 / 12), (36, 24, 12))

    fundus = task_like("fundus", size=(16, 16))
    Image.fromarray(np.pad(np.ones((4, 4), np.uint8), 2)).save(tmp_path / "b.png")
    write_store([Case("b", tmp_path / "b.png", tmp_path / "b.png", "B", "b")], fundus, tmp_path / "b.h5")
    assert calibrated(fundus, tmp_path / "b.h5", ["b"]).preprocessing.calibration.share == 0.5


def test_preprocessing_does_not_wait_for_torch():
    code = "import sys, edcp.datasets.manifests.store; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
