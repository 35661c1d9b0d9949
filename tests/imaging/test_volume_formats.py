"""Volumes in every container, with SimpleITK as the oracle for where their voxels lie."""

import itertools
from dataclasses import replace

import nibabel
import numpy as np
import pytest
import SimpleITK
from PIL import Image
from scipy.spatial.transform import Rotation

from edcp.errors import InputError
from edcp.imaging.masks import on_grid
from edcp.imaging.read import data_files, read_mask, read_scan
from edcp.imaging.single_slice import for_layout
from edcp.imaging.write import mask_suffix, write_mask
from edcp.segmenting.measures import region_scores, region_sizes
from edcp.tasks import TASKS

VOXELS = np.random.default_rng(0).integers(0, 1000, (6, 7, 8), dtype=np.int16)
LABELS = (VOXELS > 500).astype(np.uint8)
TURN = Rotation.from_euler("xyz", [10, -20, 100], degrees=True).as_matrix()
OBLIQUE = nibabel.affines.from_matvec(TURN * [0.5, 1.5, 3], [10, -20, 30])
LPS = np.diag([-1.0, -1, 1, 1])
SHEARED = np.array([[1.0, 0, 0, 0], [0, 1, 1.5, 0], [0, 0, 2, 0], [0, 0, 0, 1]])


def itk_file(path, array=VOXELS, compressed=False):
    image = SimpleITK.GetImageFromArray(array.T)
    if array.ndim == 3:
        image.SetDirection(TURN.ravel())
    image.SetSpacing([0.5, 1.5, 3][: array.ndim])
    image.SetOrigin([10, -20, 30][: array.ndim])
    SimpleITK.WriteImage(image, path, compressed)
    return path


def nifti_file(path, array=VOXELS, sform=None, qform=None, sizes=None, code=2, unit="mm", kind=nibabel.Nifti1Image):
    image = kind(array, None)
    image.header.set_sform(sform, code * (sform is not None))
    image.header.set_qform(qform, int(qform is not None))
    image.header.set_xyzt_units(unit)
    image.header["descrip"] = b"Jane Doe"
    if sizes:
        image.header.set_zooms(sizes)
    image.to_filename(path)
    return path


def place(path):
    image = SimpleITK.ReadImage(path)
    return np.concatenate([image.GetSize(), image.GetOrigin(), image.GetSpacing(), image.GetDirection()])


def assert_mask_lies_on(path, scan=None, labels=LABELS):
    scan = scan or read_scan(path)
    mask = path.with_name("mask" + mask_suffix(scan))
    write_mask(labels, scan, mask)
    np.testing.assert_allclose(place(mask), place(path), atol=1e-4)
    np.testing.assert_array_equal(on_grid(read_mask(mask), scan), labels)
    return mask


@pytest.mark.parametrize("name", ["a.nrrd", "a.nhdr", "a.mha", "a.mhd", "a.nii.gz", "a.hdr", "a.img.gz"])
@pytest.mark.parametrize("compressed", [False, True])
def test_every_container_gives_one_volume_and_a_mask_on_it(tmp_path, name, compressed):
    scan = read_scan(path := itk_file(tmp_path / name, compressed=compressed))
    np.testing.assert_array_equal(scan.array, VOXELS)
    np.testing.assert_allclose(scan.affine, LPS @ OBLIQUE, atol=1e-5)
    assert_mask_lies_on(path)


@pytest.mark.parametrize("name", ["a.nrrd", "a.mha", "a.nii"])
def test_channels_come_last(tmp_path, name):
    channels = np.stack([VOXELS, VOXELS + 1], axis=-1)
    planes = [SimpleITK.GetImageFromArray(channel) for channel in channels.T]
    for image in (SimpleITK.Compose(planes), SimpleITK.JoinSeries(planes)):
        SimpleITK.WriteImage(image, tmp_path / name)
        np.testing.assert_array_equal(read_scan(tmp_path / name).array, channels)


HEADERS = {
    "forms differ": ({"sform": np.diag([1, 2, 3, 1]), "qform": OBLIQUE, "sizes": (1, 2, 3)}, 6),
    "no form": ({"sizes": (1, 2, 3)}, 6),
    "sform of directions": ({"sform": LPS, "sizes": (1.5, 1.5, 10)}, 22.5),
    "sform of directions and a qform": ({"sform": LPS, "qform": OBLIQUE}, 2.25),
    "scaled to a template": ({"sform": np.diag([1.1, 1.1, 1.1, 1]), "qform": np.eye(4), "code": 4}, 1),
    "sheared": ({"sform": SHEARED, "qform": np.diag([1, 1, 2, 1])}, 2),
    "sheared, with steps in pixdim": ({"sform": SHEARED, "qform": SHEARED}, 2),
    "empty sform": ({"sform": np.diag([0, 0, 0, 1]), "qform": OBLIQUE}, 2.25),
    "metres": ({"qform": np.diag([0.001, 0.002, 0.003, 1]), "unit": "meter"}, 6),
    "microns": ({"qform": np.diag([500, 500, 2000, 1]), "unit": "micron"}, 0.5),
}


@pytest.mark.parametrize(("header", "voxel"), HEADERS.values(), ids=HEADERS)
def test_a_mask_keeps_the_header_and_is_measured_in_true_millilitres(tmp_path, header, voxel):
    path = nifti_file(tmp_path / "a.nii", **header)
    mask, own = nibabel.load(assert_mask_lies_on(path)).header, nibabel.load(path).header
    for field in ("pixdim", "qform_code", "sform_code", "srow_y", "quatern_d", "qoffset_x", "xyzt_units"):
        np.testing.assert_array_equal(mask[field], own[field])
    assert b"Jane" not in mask.binaryblock
    assert region_sizes(LABELS, read_scan(path), TASKS["heart"])["AA_ml"] == pytest.approx(LABELS.sum() * voxel / 1000)


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
def test_voxel_sizes_that_were_never_set_give_way_to_the_sform(tmp_path, kind):
    scan = read_scan(nifti_file(tmp_path / "a.nii", sform=OBLIQUE, kind=kind))
    np.testing.assert_allclose(scan.affine, OBLIQUE, atol=1e-6)


def test_distances_in_a_sheared_grid_are_those_in_the_patient(tmp_path):
    scan = read_scan(nifti_file(tmp_path / "a.nii", sform=SHEARED))
    found, truth = np.zeros((2, *VOXELS.shape), np.uint8)
    found[0, 3, 0] = truth[0, 0, 2] = 1
    assert region_scores(found, truth, scan, TASKS["heart"])["AA_hd95"] == pytest.approx(4)


def test_analyze_keeps_its_voxel_sizes_and_scale(tmp_path):
    image = nibabel.Spm99AnalyzeImage(VOXELS / 2, np.diag([-1, 2, 3, 1]), dtype=np.int16)
    image.to_filename(tmp_path / "a.hdr")
    scan = read_scan(tmp_path / "a.img")
    np.testing.assert_allclose(scan.array, VOXELS / 2, atol=0.01)
    np.testing.assert_allclose(scan.spacing, [1, 2, 3])
    assert_mask_lies_on(tmp_path / "a.hdr")


def test_nrrd_units_and_lists_of_files(tmp_path):
    for index, plane in enumerate(VOXELS.T):
        (tmp_path / f"{index:02}.raw").write_bytes(plane.astype("<i2").tobytes())
    files = sorted(tmp_path.glob("*.raw"))
    for names in ("%02d.raw 0 7 1", "LIST\n" + "\n".join(file.name for file in files)):
        (tmp_path / "a.nhdr").write_text(
            "NRRD0004\ntype: short\ndimension: 3\nsizes: 6 7 8\nendian: little\nencoding: raw\nspace: RAS\n"
            f'space directions: (500,0,0) (0,500,0) (0,0,2000)\nspace units: "um" "um" "um"\ndata file: {names}\n'
        )
        scan = read_scan(tmp_path / "a.nhdr")
        np.testing.assert_array_equal(scan.array, VOXELS)
        np.testing.assert_allclose(scan.spacing, [0.5, 0.5, 2])
        assert data_files(tmp_path / "a.nhdr") == files


@pytest.mark.parametrize("name", ["a.nhdr", "a.mhd", "a.hdr"])
def test_a_header_names_its_data_file(tmp_path, name):
    header = itk_file(tmp_path / name)
    (data,) = data_files(header)
    assert {header, data} == set(tmp_path.iterdir())
    data.write_bytes(data.read_bytes()[:-9])
    with pytest.raises(InputError, match=f"{name}: .*truncated"):
        read_scan(header)
    data.unlink()
    with pytest.raises(InputError, match=rf"{name}: .*(a\.raw is missing|no \.img)"):
        read_scan(header)


@pytest.mark.parametrize("name", ["a.nrrd", "a.mha"])
def test_damage_to_compressed_voxels_is_noticed(tmp_path, name):
    data = itk_file(path := tmp_path / name, compressed=True).read_bytes()
    for damaged in (data[:-40], data[:-40] + bytes([data[-40] ^ 1]) + data[-39:], data[:30], b""):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match=f"{name}: the file is (truncated|damaged)"):
            read_scan(path)


@pytest.mark.parametrize("name", ["a.nrrd", "a.mha"])
def test_the_limit_is_checked_from_a_text_header(tmp_path, name):
    path = itk_file(tmp_path / name)
    path.write_bytes(path.read_bytes().replace(b"6 7 8", b"2000 2000 2000"))
    with pytest.raises(InputError, match="2000x2000x2000 is over the limit"):
        read_scan(path)


def test_a_mask_may_store_its_axes_in_any_order_and_direction(tmp_path):
    scan = read_scan(nifti_file(tmp_path / "a.nii", sform=OBLIQUE))
    mask = nibabel.Nifti1Image(LABELS, OBLIQUE)
    for axes, flips in itertools.product(itertools.permutations(range(3)), itertools.product([1, -1], repeat=3)):
        mask.as_reoriented(np.column_stack([axes, flips])).to_filename(tmp_path / "m.nii")
        np.testing.assert_array_equal(on_grid(read_mask(tmp_path / "m.nii"), scan), LABELS)


@pytest.mark.parametrize("change", [np.diag([-1, 1, 1, 1]), np.eye(4) + np.eye(4, k=3) / 2, np.diag([1.1, 1, 1, 1])])
def test_a_mask_in_another_place_is_refused(tmp_path, change):
    scan = read_scan(nifti_file(tmp_path / "a.nii", sform=OBLIQUE))
    with pytest.raises(ValueError, match=r"affine differs .* resample"):
        on_grid(read_mask(nifti_file(tmp_path / "m.nii", LABELS, sform=OBLIQUE @ change)), scan)


@pytest.mark.parametrize("case", ["sform of directions", "sform of directions and a qform", "microns"])
def test_a_mask_may_follow_any_placement_of_its_scan(tmp_path, case):
    path = nifti_file(tmp_path / "a.nii", **HEADERS[case][0])
    SimpleITK.WriteImage(SimpleITK.ReadImage(path) > 500, tmp_path / "itk.nrrd")
    nifti_file(tmp_path / "nibabel.nii", LABELS, nibabel.load(path).affine, unit=HEADERS[case][0].get("unit", "mm"))
    for name in ("itk.nrrd", "nibabel.nii"):
        np.testing.assert_array_equal(on_grid(read_mask(tmp_path / name), read_scan(path)), LABELS)


@pytest.mark.parametrize("name", ["a.nii", "a.nrrd", "a.mha"])
def test_a_file_of_two_axes_is_the_picture_that_itk_made_it_from(tmp_path, name):
    pixels, labels = VOXELS[:, :, 0].T, LABELS[:, :, 0].T
    scan = for_layout(read_scan(path := itk_file(tmp_path / name, pixels.T)), "picture")
    np.testing.assert_array_equal(scan.array, pixels)
    mask = assert_mask_lies_on(path, scan, labels)
    Image.fromarray(pixels.astype(np.uint16)).save(tmp_path / "a.png")
    Image.fromarray(labels).save(tmp_path / "m.png")
    np.testing.assert_array_equal(on_grid(read_mask(tmp_path / "m.png"), scan), labels)
    np.testing.assert_array_equal(on_grid(read_mask(mask), read_scan(tmp_path / "a.png")), labels)


@pytest.mark.parametrize("name", ["a.nii", "a.nrrd", "a.mha"])
def test_a_slice_may_be_in_colour(tmp_path, name):
    pixels = VOXELS[:, :, :3].astype(np.uint8)
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(pixels, isVector=True), tmp_path / name)
    np.testing.assert_array_equal(for_layout(read_scan(tmp_path / name), "picture").array, pixels)


def test_one_slice_is_one_picture_in_any_stored_order(tmp_path):
    image = nibabel.Nifti1Image(VOXELS[:, :, :1], LPS)
    for turn in ([[0, 1], [1, -1], [2, 1]], [[1, -1], [0, 1], [2, 1]], [[2, 1], [0, 1], [1, -1]]):
        image.as_reoriented(np.array(turn)).to_filename(path := tmp_path / "a.nii")
        scan = for_layout(read_scan(path), "picture")
        np.testing.assert_array_equal(scan.array, VOXELS[:, :, 0].T)
        mask = assert_mask_lies_on(path, scan, LABELS[:, :, 0].T)
        np.testing.assert_array_equal(nibabel.load(mask).get_fdata(), nibabel.load(path).get_fdata() > 500)
        with pytest.raises(ValueError, match="one is a picture"):
            on_grid(replace(scan, slice_of=None), scan)


@pytest.mark.parametrize("background", [0, -1000])
def test_missing_values_are_filled_only_in_the_background(tmp_path, background):
    clean = np.full((12, 12, 12), background, np.float32)
    clean[3:9, 3:9, 3:9] = 200
    for where, cause in [(np.s_[0], None), (np.s_[5, 5, 5], "inside the subject"), (np.s_[:3], "25% of the image")]:
        for value in (np.nan, -np.inf):
            holed = clean.copy()
            holed[0, 0, 0], holed[where] = np.nan, value
            path = nifti_file(tmp_path / "a.nii", holed)
            if cause is None:
                np.testing.assert_array_equal(read_scan(path).array, clean)
                continue
            with pytest.raises(InputError, match=cause):
                read_scan(path)
