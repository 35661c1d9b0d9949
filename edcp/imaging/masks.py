"""Laying a given mask on its scan's grid."""

import itertools
from contextlib import suppress
from dataclasses import replace

import numpy as np

from edcp.imaging.scan import Scan, describe_shape
from edcp.imaging.shear import right_angled, sheared_back, tilt_ignored
from edcp.imaging.single_slice import is_stored_as_shown, shown
from edcp.tasks import Task

AFFINE_TOLERANCE = 0.01
# Headers round their numbers, which adds up towards the far corner of a grid.
SHARE_OF_A_VOXEL = 0.1


def labels_on_grid(mask: Scan, scan: Scan, task: Task) -> np.ndarray:
    """The mask as uint8. Raises ValueError unless it lies on the scan's grid and holds only the task's labels."""
    labels = on_grid(mask, scan)
    values = labels.ravel(order="K")
    labelled = values[values != 0]
    unknown = np.unique(labelled[~covered(labelled, task.labels)])
    if unknown.size:
        raise ValueError(f"unknown labels {unknown[:8].tolist()}; the task has 0 and {task.labels}")
    return labels.astype(np.uint8, copy=False)


def on_grid(mask: Scan, scan: Scan) -> np.ndarray:
    """The mask's values in the scan's order of axes. They are swapped and flipped, but never resampled."""
    if scan.slice_of:
        return shown(on_grid(mask, scan.slice_of), scan.slice_of)
    mask = uncropped(mask, scan)
    if mask.is_volume and scan.is_volume:
        return _on_either_grid(mask, scan)
    values, grid = _as_rows(mask), _as_rows(scan)
    _require_size(values.shape, grid.shape[:2], values.shape == grid.shape[:2])
    return values.T[..., None] if scan.is_volume else values


def uncropped(mask: Scan, scan: Scan) -> Scan:
    """A mask that may be cropped, padded with background to the scan's extent."""
    if not mask.may_be_cropped or sorted(mask.shape) == sorted((*scan.shape, 1)[:3]):
        return replace(mask, may_be_cropped=False)
    assert mask.affine is not None
    own, scan = _placements(mask)[0], scan.slice_of or scan
    # A picture's first pixel is at the origin, in whatever spacing the mask has.
    shape = scan.shape if scan.is_volume else (*scan.shape[::-1], 1)
    place = _placements(scan)[0] if scan.is_volume else np.column_stack([own[:, :3], [0, 0, 0, 1]])
    ends = np.rint(np.linalg.solve(own, place @ [[0, shape[0] - 1], [0, shape[1] - 1], [0, shape[2] - 1], [1, 1]]))
    first, last = np.sort(ends[:3]).astype(int).T
    widths = np.column_stack([-first, last + 1 - mask.shape])
    if widths.min() < 0 or sorted(last + 1 - first) != sorted(shape):
        return mask
    affine = np.column_stack([mask.affine[:, :3], mask.affine @ [*first, 1]])
    return replace(mask, array=np.pad(mask.array, widths), affine=affine, may_be_cropped=False)


def covered(mask: np.ndarray, labels: tuple[int, ...] | list[int]) -> np.ndarray:
    """`np.isin`, but many times quicker for a few labels."""
    found = mask == labels[0]
    for label in labels[1:]:
        found |= mask == label
    return found


def _require_size(of_mask: tuple[int, ...], of_scan: tuple[int, ...], fits: bool) -> None:
    if not fits:
        raise ValueError(f"the mask is {describe_shape(of_mask)}, but its image is {describe_shape(of_scan)}")


def _as_rows(scan: Scan) -> np.ndarray:
    """A picture has no place in the patient, so it pairs only with a slice whose rows and columns are beyond doubt."""
    if not scan.is_volume:
        return scan.array
    if scan.shape[2] > 1:
        raise ValueError(f"of the image and its mask, one is a picture and one a {describe_shape(scan.shape)} volume")
    if scan.header is not None and not is_stored_as_shown(scan):
        raise ValueError(
            "of the image and its mask, one is a picture and one a NIfTI slice that may be turned against it; "
            "save both as NIfTI, or both as pictures"
        )
    return scan.array[:, :, 0].swapaxes(0, 1)


def _on_either_grid(mask: Scan, scan: Scan) -> np.ndarray:
    """The mask of a tilted scan may lie on its own grid, or on the right-angled one that edcp writes."""
    try:
        return _in_same_place(mask, scan)
    except ValueError:
        with suppress(ValueError):
            grid = right_angled(Scan(np.zeros(scan.shape, bool), scan.affine, scan.unit))
            return sheared_back(_in_same_place(mask, grid), scan)
        raise


def _in_same_place(mask: Scan, scan: Scan) -> np.ndarray:
    from nibabel.orientations import apply_orientation, inv_ornt_aff, io_orientation

    _require_size(mask.shape, scan.shape, sorted(mask.shape) == sorted(scan.shape))
    own, *_ = _placements(mask)
    corners = np.array(list(itertools.product(*[(0, side - 1) for side in scan.shape], [1]))).T
    gaps = []
    for place in _placements(scan):
        turn = io_orientation(np.linalg.solve(place, own))
        values, difference = apply_orientation(mask.array, turn), own @ inv_ornt_aff(turn, mask.shape) - place
        if values.shape == scan.shape:
            gaps.append(np.linalg.norm(difference @ corners, axis=0).max())
            voxel = np.linalg.norm(place[:3, :3], axis=0).min()
            if gaps[-1] <= SHARE_OF_A_VOXEL * voxel or np.abs(difference).max() <= AFFINE_TOLERANCE * min(voxel, 1):
                return values
    distance = f", by up to {min(gaps):.3g} mm" if gaps else ""
    raise ValueError(
        f"the mask's affine differs from its image's{distance}; "
        "resample the mask to the image, or give it the image's header if only that is wrong"
    )


def _placements(scan: Scan) -> list[np.ndarray]:
    """The affine in millimetres, then the others that a tool which drew a mask may have followed."""
    affines = [scan.affine]
    if scan.header is not None:
        from edcp.imaging.formats.nifti_geometry import stated_affines

        affines += stated_affines(scan.header)
    else:
        affines.append(tilt_ignored(scan))
    return [np.diag([*[scan.millimetres_per_unit] * 3, 1]) @ affine for affine in affines if affine is not None]
