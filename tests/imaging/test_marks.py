import nibabel
import numpy as np
from PIL import Image, PngImagePlugin

from edcp.imaging.marks import is_marked
from edcp.imaging.scan import Scan
from edcp.imaging.write import write_mask

LABELS = np.random.default_rng(0).integers(0, 3, (5, 6, 7), np.uint8)


def test_a_volumes_mark_outlasts_saving_again_but_not_a_correction(tmp_path):
    write_mask(LABELS, Scan(LABELS, np.eye(4)), tmp_path / "a.nii.gz")
    image = nibabel.load(tmp_path / "a.nii.gz")
    labels = np.asarray(image.dataobj).astype(np.uint16)
    nibabel.Nifti1Image(labels, image.affine, image.header, dtype=np.uint16).to_filename(tmp_path / "saved.nii")
    labels[0, 0, 0] += 1
    nibabel.Nifti1Image(labels, image.affine, image.header).to_filename(tmp_path / "corrected.nii")
    assert [is_marked(tmp_path / name) for name in ("a.nii.gz", "saved.nii", "corrected.nii")] == [True, True, False]


def test_a_pictures_mark_is_void_once_a_pixel_changes(tmp_path):
    write_mask(LABELS[0], Scan(LABELS[0]), tmp_path / "a.png")
    picture, text = Image.open(tmp_path / "a.png").copy(), PngImagePlugin.PngInfo()
    text.add_text("Software", picture.info["Software"])
    picture.putpixel((0, 0), 9)
    picture.save(tmp_path / "corrected.png", pnginfo=text)
    assert [is_marked(tmp_path / name) for name in ("a.png", "corrected.png", "gone.png")] == [True, False, False]
