"""Where a NIfTI header puts its voxels. It says so three times, in sform, qform and pixdim, and they can disagree."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress

import numpy as np
from nibabel import AnalyzeHeader, Nifti2Header
from nibabel.spatialimages import HeaderDataError

Fields = Mapping[str, np.ndarray]

QFORM = ("qform_code", "quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z")
SFORM = ("sform_code", "srow_x", "srow_y", "srow_z")
SCANNER = 1
SPACE_UNIT_BITS = 0b111
SPACING_TOLERANCE = 0.01


def placing_fields(header: AnalyzeHeader) -> Fields:
    """Analyze has voxel sizes and nothing else."""
    fields = {name: np.array(header[name]) for name in (*QFORM, *SFORM) if name in header}
    flip, *sizes = header["pixdim"][:4]
    pixdim = np.array([-1 if flip < 0 else 1, *sizes, 1, 1, 1, 1], float)
    return fields | {"pixdim": pixdim, "xyzt_units": np.array(header.get("xyzt_units", 0) & SPACE_UNIT_BITS)}


def stated_affines(fields: Fields) -> list[np.ndarray]:
    """The sform and then the qform, of those that are in force and can be used."""
    return list(_usable_forms(_header(fields)))


def _usable_forms(header: Nifti2Header) -> Iterator[np.ndarray]:
    for form in (header.get_sform, header.get_qform):
        with suppress(ValueError, HeaderDataError):
            affine, code = form(coded=True)
            if code and not affine[:3, 2].any():  # a file of two axes needs no third
                affine[:3, 2] = np.cross(affine[:3, 0], affine[:3, 1])
            if code and np.isfinite(affine).all() and np.linalg.matrix_rank(affine[:3, :3]) == 3:
                yield affine


def true_affine(fields: Fields, shape: tuple[int, ...]) -> np.ndarray:
    """The first stated affine, with the voxel sizes that the scanner measured.

    An sform may hold only directions, or be scaled to a template. As in ITK, pixdim then gives the sizes,
    unless it was never set.
    """
    header = _header(fields)
    sizes = fields["pixdim"][1:4]
    if (affine := next(_usable_forms(header), None)) is None:
        header.set_data_shape((*shape, 1, 1)[:3])
        return header.get_best_affine()
    steps = np.linalg.norm(affine[:3, :3], axis=0)
    sizes = np.where(np.arange(3) < len(shape), sizes, steps)
    is_unset = (sizes[: len(shape)] == 1).all() and (not header["qform_code"] or header["sform_code"] == SCANNER)
    # In a tilted series, pixdim may be the distance between the planes and not the step from one to the next.
    same_volume = math.isclose(abs(np.linalg.det(affine[:3, :3])), sizes.prod(), rel_tol=SPACING_TOLERANCE)
    if is_unset or same_volume or np.allclose(steps, sizes, SPACING_TOLERANCE, 0) or not np.isfinite(sizes).all():
        return affine
    return affine * [*(sizes / steps), 1] if (sizes > 0).all() else affine


def _header(fields: Fields) -> Nifti2Header:
    header = Nifti2Header(check=False)
    # Stored as float32, a half turn's quaternion is a little longer than 1.
    header.quaternion_threshold = np.float64(3 * np.finfo(np.float32).eps)
    for name, value in fields.items():
        header[name] = value
    return header
