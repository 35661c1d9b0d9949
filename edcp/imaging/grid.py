"""Where the voxels of a network's input lie in a scan."""

import numpy as np

from edcp.imaging.geometry import (
    Box,
    between,
    box_sides,
    interpolated,
    oriented,
    resize,
    resize_labels,
    standard_axes,
    whole_box,
)
from edcp.imaging.scan import Scan, require_within_limit
from edcp.preprocessing import Preprocessing

STANDARD, OPPOSITE = "SAR", "IPL"


class Grid:
    """A box of the oriented scan, with its axes in the network's order: `before` resampling, `after` it, and `fitted`.

    Resizing lines up the outer edges of the two grids. A spacing lines up their first voxels, as MONAI's does.
    """

    def __init__(self, scan: Scan, box: Box, settings: Preprocessing, slice_step: int = 1) -> None:
        self.scan, self.box, self.settings, self.by_spacing = scan, box, settings, settings.spacing is not None
        self.axes = _axes(scan, settings)
        order = [axis for axis, _ in self.axes]
        self.strides = np.array([slice_step, *[1] * (len(box) - 1)])
        self.before = -(-box_sides(box)[order] // self.strides)
        slices = self.before[: len(box) - settings.spatial_dims].tolist()
        self.after = np.array([*slices, *settings.size]) if settings.size and not self.by_spacing else self.before
        self.step = self.before / self.after
        self.spacing = None
        if scan.affine is not None and scan.spacing is not None:
            own = scan.spacing[[standard_axes(scan.affine)[axis][0] for axis in order]]
            if settings.spacing:
                wanted = [*[None] * len(slices), *settings.spacing]
                self.step = np.array([new / old if new else 1 for new, old in zip(wanted, own, strict=True)])
                self.step[np.isclose(self.step, 1)] = 1  # headers hold float32
                self.after = np.rint((self.before - 1) / self.step + 1).astype(int)
            self.spacing = own * self.step * self.strides
        self.fitted = np.array([*slices, *settings.size]) if settings.size else self.after
        try:
            require_within_limit(self.after.tolist())
        except ValueError as error:
            raise ValueError(f"once resampled, {error}; is the header's spacing right?") from error

    def view(self, array: np.ndarray) -> np.ndarray:
        """A writable view of the box, in an array on the scan's own grid."""
        order, directions = zip(*self.axes, strict=True)
        crop = oriented(array, self.scan.affine)[self.box].transpose(*order, *range(len(order), array.ndim))
        return crop[tuple(slice(None, None, step) for step in self.strides * directions)]

    def resampled(self, channel: np.ndarray) -> np.ndarray:
        if not self.by_spacing:
            return resize(channel, self.after.tolist())
        if (
            self.settings.nonzero
            and self.settings.layout == "volume"
            and (affine := self._unsheared_affine()) is not None
        ):
            from edcp.imaging.monai_spacing import respaced

            spacing = [(new or -1) / self.scan.millimetres_per_unit for new in self.settings.spacing or ()]
            return respaced(channel, affine, spacing, self.after.tolist())
        for axis in np.argsort(-self.step, kind="stable"):
            channel = interpolated(channel, axis, self._sources(axis))
        return channel.astype(np.float32, order="C")

    def resampled_labels(self, labels: np.ndarray) -> np.ndarray:
        if not self.by_spacing:
            return resize_labels(labels, self.after.tolist())
        return labels[np.ix_(*(np.rint(self._sources(axis)).astype(int) for axis in range(labels.ndim)))]

    def fit(self, array: np.ndarray) -> np.ndarray:
        """The middle of a resampled array's last axes, cut or padded with zeros to the network's size."""
        if np.array_equal(self.after, self.fitted):
            return array
        channels = whole_box(array.shape[: -len(self.after)])
        fitted = np.zeros((*array.shape[: len(channels)], *self.fitted), array.dtype)
        resampled_part, fitted_part = self.shared()
        fitted[channels + fitted_part] = array[channels + resampled_part]
        return fitted

    def shared(self) -> tuple[Box, Box]:
        """What fitting keeps, as a box of the resampled grid and of the fitted one."""
        sides = np.minimum(self.after, self.fitted)
        cut, padding = self.after // 2 - sides // 2, (self.fitted - sides) // 2
        return tuple(map(slice, cut, cut + sides)), tuple(map(slice, padding, padding + sides))

    def places(self, axis: int) -> np.ndarray:
        """Where each of the box's voxels lies along an axis of the resampled grid."""
        half = 0 if self.by_spacing else 0.5
        return np.clip((np.arange(self.before[axis]) + half) / self.step[axis] - half, 0, self.after[axis] - 1)

    def way_back(self) -> tuple[Box, Box, list[np.ndarray]]:
        """What the network saw of `view`, the part of its input that shows that, and where the one lies there."""
        kept, fitted = self.shared()
        seen, places = [], []
        for axis, part in enumerate(kept):
            seen.append(between(along := self.places(axis), part.start - 0.5, part.stop - 0.5))
            places.append(along[seen[-1]].clip(part.start, part.stop - 1) - part.start)
        return tuple(seen), fitted, places

    def _unsheared_affine(self) -> np.ndarray | None:
        """That of `view`, if its axes are at right angles: MONAI would straighten others, and leave this grid."""
        assert self.scan.affine is not None
        to_stored, standard = np.diag([0.0, 0, 0, 1]), standard_axes(self.scan.affine)
        for axis, (own, direction) in enumerate(self.axes):
            stored, sense = standard[own]
            first = self.box[own].start if direction > 0 else self.box[own].stop - 1
            to_stored[stored, [axis, 3]] = (
                direction * sense,
                first if sense > 0 else self.scan.shape[stored] - 1 - first,
            )
        affine = self.scan.affine @ to_stored
        units = affine[:3, :3] / np.linalg.norm(affine[:3, :3], axis=0)
        return affine if np.allclose(units.T @ units, np.eye(3), atol=1e-4) else None

    def _sources(self, axis: int) -> np.ndarray:
        return np.minimum(np.arange(self.after[axis]) * self.step[axis], self.before[axis] - 1)


def _axes(scan: Scan, settings: Preprocessing) -> list[tuple[int, int]]:
    """For each of the network's axes, the oriented scan's axis and its direction. Slices are cut along the first."""
    if not scan.is_volume:
        return [(0, 1), (1, 1)]
    if settings.axes not in ("stored", "reversed"):
        return [((STANDARD + OPPOSITE).index(code) % 3, 1 if code in STANDARD else -1) for code in settings.axes]
    assert scan.affine is not None
    by_stored = {stored: (axis, direction) for axis, (stored, direction) in enumerate(standard_axes(scan.affine))}
    order = (2, 1, 0) if settings.axes == "reversed" else (2, 0, 1) if settings.layout == "slices" else (0, 1, 2)
    return [by_stored[stored] for stored in order]
