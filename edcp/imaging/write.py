"""Writing a mask on a scan's grid, and an overlay to check it by eye."""

from pathlib import Path

import numpy as np
from PIL import Image

from edcp.imaging.geometry import oriented, oriented_spacing, resize_labels
from edcp.imaging.marks import PROBABILITY, mark, png_mark
from edcp.imaging.masks import covered
from edcp.imaging.probabilities import CERTAIN
from edcp.imaging.scan import Scan
from edcp.imaging.shear import right_angled
from edcp.imaging.single_slice import as_stored
from edcp.tasks import Task

OVERLAY_SIDE = 768
# Okabe and Ito's palette, which people with colour blindness can tell apart.
COLOURS = [(86, 180, 233), (0, 158, 115), (240, 228, 66), (204, 121, 167), (230, 159, 0), (0, 114, 178), (213, 94, 0)]


def mask_suffix(scan: Scan) -> str:
    """NIfTI for whatever has a place in the patient, also for one slice that a model took as a picture."""
    return ".nii.gz" if scan.is_volume or scan.slice_of else ".png"


def write_mask(labels: np.ndarray, scan: Scan, path: Path, is_probability: bool = False) -> None:
    """The labels in the format of `mask_suffix`: an upright grey PNG, or NIfTI that is placed as the scan is.

    NIfTI's scale factor turns the bytes of a probability into 0 to 1.
    """
    if mask_suffix(scan) == ".png":
        Image.fromarray(labels).save(path, "PNG", compress_level=1, pnginfo=png_mark(labels))
        return
    from edcp.imaging.formats.nifti import nifti_image, write_nifti

    mask = as_stored(labels, scan)
    if mask.header is None:
        mask = right_angled(mask)
    image = nifti_image(mask)
    image.header["descrip"] = mark(mask.array.T)
    if is_probability:
        image.header["intent_name"] = PROBABILITY
        image.header.set_slope_inter(np.nextafter(np.float32(1 / CERTAIN), 0), 0)  # or certainty would exceed 1
    write_nifti(image, path)


def write_overlay(labels: np.ndarray, scan: Scan, task: Task, path: Path) -> None:
    """Each region's outline on the picture, or on the axial slice of a volume that has the most labelled voxels."""
    plane, extent = scan.array, np.array(scan.shape, float)
    if (spacing := oriented_spacing(scan)) is not None:
        labels = oriented(labels, scan.affine)
        index = np.count_nonzero(labels, axis=(1, 2)).argmax()
        # As radiologists view it: the front at the top, and the patient's right on the left.
        labels, plane = labels[index, ::-1, ::-1], oriented(scan.array, scan.affine)[index, ::-1, ::-1]
        plane, extent = np.atleast_3d(plane)[..., 0], spacing[1:] * labels.shape
    height, width = np.maximum(1, np.rint(extent * OVERLAY_SIDE / extent.max())).astype(int).tolist()
    canvas = np.array(Image.fromarray(_as_bytes(plane)).resize((width, height)).convert("RGB"))
    labels = resize_labels(labels, (height, width))
    for index, own_labels in enumerate(task.regions.values()):
        canvas[_outline(covered(labels, own_labels))] = COLOURS[index % len(COLOURS)]
    Image.fromarray(canvas).save(path, "PNG", compress_level=1, pnginfo=png_mark(canvas))


def _as_bytes(plane: np.ndarray) -> np.ndarray:
    if plane.dtype == np.uint8:
        return plane
    lowest, highest = np.percentile(plane, [0.5, 99.5])
    return (np.clip((plane - lowest) / (highest - lowest or 1), 0, 1) * 255).astype(np.uint8)


def _outline(region: np.ndarray) -> np.ndarray:
    padded = np.pad(region, 2)
    return region & ~(padded[:-4, 2:-2] & padded[4:, 2:-2] & padded[2:-2, :-4] & padded[2:-2, 4:])
