"""Masks as drawing programs and converters save them give the labels that were drawn, or an error with advice."""

import nibabel
import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage

from edcp.datasets.check import check_manifest
from edcp.datasets.manifests.encodings import canonical_mask
from edcp.errors import InputError
from edcp.imaging.preprocess import process_case
from edcp.imaging.read import read_mask
from edcp.tasks import Task

TASK = Task(regions={"organ": [1, 2], "lesion": [2]}, preprocessing={"size": [48, 64], "channels": 1})
ROWS, COLUMNS = np.mgrid[:48, :64]
LABELS = np.uint8(np.hypot(ROWS - 22, COLUMNS - 27) < 17) + (np.hypot(ROWS - 20, COLUMNS - 25) < 8)
BINARY = LABELS.clip(0, 1)
WHITE = "0=0,255=1"
PAINT = np.uint8([[0, 0, 0], [255, 0, 0], [0, 128, 0]])


@pytest.fixture
def labels_of(tmp_path):
    def read(picture, encoding=None, name="m.png", **options):
        (Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture).save(tmp_path / name, **options)
        return canonical_mask(read_mask(tmp_path / name), encoding, TASK).array

    return read


def indexed(palette):
    picture = Image.fromarray(LABELS)
    picture.putpalette(palette.ravel().tolist())
    return picture


@pytest.mark.parametrize(("hidden", "paint"), [(0, 0), (255, 255), (255, 0), (0, 255)])
def test_a_mask_on_a_transparent_layer(labels_of, hidden, paint):
    grey = np.uint8([hidden, paint])[BINARY]
    for channels in (1, 3):
        assert np.array_equal(labels_of(np.dstack([*[grey] * channels, BINARY * 255]), WHITE), BINARY)


def test_colours_on_a_transparent_layer(labels_of):
    layer = np.uint8([[255, 255, 255, 0], [255, 0, 0, 128], [0, 128, 0, 128]])[LABELS]
    assert np.array_equal(labels_of(layer, "0=0,red=1,green=2"), LABELS)


@pytest.mark.parametrize("name", ["m.png", "m.tif", "m.bmp"])
def test_a_palette_with_no_colours_gives_its_indices(labels_of, name):
    assert np.array_equal(labels_of(indexed(PAINT * 0), name=name), LABELS)


@pytest.mark.parametrize("picture", [PAINT[LABELS], indexed(PAINT)], ids=["rgb", "palette"])
def test_an_encoding_names_colours(labels_of, picture):
    assert np.array_equal(labels_of(picture, "black=0, #F00=2, #008000=1"), np.uint8([0, 2, 1])[LABELS])


def test_indices_that_a_converter_chose_are_not_labels(labels_of):
    picture = indexed(PAINT).remap_palette([2, 1, 0])
    assert np.array_equal(labels_of(picture, "0=0,red=1,green=2"), LABELS)
    with pytest.raises(InputError, match="unknown labels #008000"):
        labels_of(picture)


def test_colours_with_no_encoding_are_named_with_what_to_pass(labels_of):
    with pytest.raises(InputError, match=r"#008000, #ff0000 .* such as 0=0,#008000=1,#ff0000=2"):
        labels_of(PAINT[LABELS])
    with pytest.raises(InputError, match="pass the encoding 0=0,255=1"):
        labels_of(BINARY * 255, name="m.jpg")


@pytest.mark.parametrize("name", ["m.jpg", "m.webp"])
@pytest.mark.parametrize("quality", [30, 75, 95])
def test_lossy_masks(labels_of, name, quality):
    assert np.mean(labels_of(BINARY * 255, WHITE, name, quality=quality) == BINARY) > 0.999
    assert np.mean(labels_of(PAINT[LABELS], "0=0,red=1,green=2", name, quality=quality) == LABELS) > 0.98


@pytest.mark.parametrize("sigma", [0.5, 1, 3])
def test_smoothed_masks_are_cut_at_half(labels_of, sigma):
    soft = ndimage.gaussian_filter(np.float32(BINARY), sigma)
    for stored in (soft, soft * 255, np.rint(soft * 255).astype(np.uint8)):
        assert np.array_equal(labels_of(stored, WHITE, "m.tif"), soft >= 0.5)


@pytest.mark.parametrize("greys", [(0, 1, 1), (0, 1, 255), (0, 255, 1), (0, 128, 255), (0, 255, 20), (0, 255, 254)])
def test_a_third_value_is_not_blur(labels_of, greys):
    with pytest.raises(InputError, match=r"unknown labels .* pass an encoding"):
        labels_of(np.uint8(greys)[LABELS], WHITE)


def test_a_third_value_is_not_blur_in_a_thin_line_or_a_jpeg(labels_of):
    with pytest.raises(InputError, match="unknown labels 128"):
        labels_of(np.where(ROWS == 3, np.uint8(128), BINARY * 255), WHITE)
    with pytest.raises(InputError, match="unknown labels"):
        labels_of(np.uint8([0, 255, 128])[LABELS], WHITE, "m.jpg")


def test_a_slope_through_another_label_is_refused(labels_of):
    with pytest.raises(InputError, match="unknown labels"):
        labels_of(ndimage.gaussian_filter(np.uint8([0, 200, 100])[LABELS], 1), "0=0,200=1,100=2")


def test_labels_in_a_pgm_or_a_white_is_zero_tiff(tmp_path):
    (tmp_path / "m.pgm").write_bytes(b"P5 64 48 2 " + LABELS.tobytes())
    assert np.array_equal(read_mask(tmp_path / "m.pgm").array, LABELS)
    for stored, expected in [(LABELS, LABELS), (255 - LABELS, LABELS), (BINARY > 0, BINARY), (BINARY == 0, BINARY)]:
        tifffile.imwrite(tmp_path / "m.tif", stored, photometric="miniswhite")
        assert np.array_equal(read_mask(tmp_path / "m.tif").array, expected)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16])
@pytest.mark.parametrize("values", [(0, 1, 1), (0, 1, 4), (0, 6, 13), (0, 50, 117)])
def test_labels_that_were_squeezed_into_a_type(tmp_path, dtype, values):
    labels = np.float32(values)[LABELS][..., None]
    nibabel.Nifti1Image(labels, np.eye(4), dtype=dtype).to_filename(tmp_path / "m.nii")
    assert np.array_equal(read_mask(tmp_path / "m.nii").array, labels)


@pytest.mark.parametrize("scale", [(1, -1024), (2.37, 0), (1 / 255, 0), (0.4, 0)])
def test_labels_under_their_scans_scale_factor(tmp_path, scale):
    image = nibabel.Nifti1Image(LABELS[..., None], np.eye(4))
    image.header.set_slope_inter(*scale)
    image.to_filename(tmp_path / "m.nii")
    assert np.array_equal(read_mask(tmp_path / "m.nii").array[..., 0], LABELS)


def test_a_checked_slice_and_its_flipped_mask_are_processed_as_drawn(tmp_path):
    nibabel.Nifti1Image(LABELS.T[..., None] * 99, np.diag([-1, -1, 1, 1])).to_filename(tmp_path / "a.nii")
    mask = nibabel.Nifti1Image(LABELS.T[..., None] * 10, np.diag([-1, -1, 1, 1]))
    mask.as_reoriented(np.array([[0, 1], [1, -1], [2, 1]])).to_filename(tmp_path / "m.nii")
    (tmp_path / "cases.csv").write_text("image,mask,domain\na.nii,m.nii,A\n")
    findings = check_manifest(tmp_path / "cases.csv", TASK, tmp_path / "work", "0=0,10=1,20=2")
    assert findings.problems == []
    (case,) = findings.cases.values()
    processed = process_case(case.image, case.mask, TASK)
    assert np.array_equal(processed.labels[0], LABELS)
    assert np.array_equal(processed.images[0, 0], LABELS / 2)
