"""From a scan to a network's input: the one preprocessing of the pipeline and of `edcp segment`."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
from PIL import Image

from edcp.errors import InputError, blamed_on
from edcp.imaging.channels import is_copy, read_channels
from edcp.imaging.geometry import Box, bounding_box, box_around, box_centre, box_sides, oriented, whole_box
from edcp.imaging.grid import Grid
from edcp.imaging.intensity import scale_intensities
from edcp.imaging.masks import labels_on_grid
from edcp.imaging.read import read_mask
from edcp.imaging.scan import Scan
from edcp.preprocessing import Preprocessing
from edcp.tasks import Task

LUMA = np.array([0.299, 0.587, 0.114], np.float32)
ALREADY_CROPPED_SHARE = 0.4


@dataclass(frozen=True)
class ProcessedCase:
    """`images` is float32 (N, C, *size), `labels` uint8 (N, *size), `spacing` mm on the processed grid.

    `has_sequences` says that the scan is a volume of several channels.
    """

    images: np.ndarray
    labels: np.ndarray
    spacing: tuple[float, ...] | None
    has_sequences: bool


def process_case(image: Path, mask: Path, task: Task, channels: Sequence[Path] = ()) -> ProcessedCase:
    """Read and preprocess a labelled scan. `channels` are the files of its further channels."""
    settings = task.preprocessing
    scan = read_channels([image, *channels], settings.layout)
    with blamed_on(image):
        require_layout(scan, settings)
    with blamed_on(mask):
        labels = labels_on_grid(read_mask(mask), scan, task)
    with blamed_on(image):
        upright = oriented(labels, scan.affine)
        grid = Grid(scan, crop_box(upright.shape, settings, upright), settings, settings.slice_step)
        images = _network_input(scan, grid, settings)
    labels = grid.fit(grid.resampled_labels(grid.view(labels))).reshape(len(images), *images.shape[2:])
    kept = labels.any(axis=(1, 2)) if settings.labelled_slices_only else slice(None)
    if not len(labels[kept]):
        raise InputError(f"{mask}: no slice inside the crop is labelled, and labelled_slices_only keeps no other")
    spacing = None if grid.spacing is None else tuple(grid.spacing.tolist())
    return ProcessedCase(images[kept], labels[kept], spacing, scan.is_volume and len(scan.channels) > 1)


def require_layout(scan: Scan, settings: Preprocessing) -> None:
    if scan.is_volume == (settings.layout == "picture"):
        found, needed = ("a volume", "pictures") if scan.is_volume else ("a picture", "volumes")
        raise ValueError(f"this is {found}, but the task takes {needed}")
    count, names = len(scan.channels), settings.channel_names
    to_grey = not scan.is_volume and (count, settings.channels) == (3, 1)
    if count != settings.channels and not to_grey and not (count == 1 and settings.repeats_grey):
        advice = ""
        if names[1:]:
            advice = f": give a file for each of {', '.join(names)}"
        elif count == 1:
            advice = "; a task's channel_names lets sequences come in a file each, and repeat_grey lets one fill all"
        raise ValueError(
            f"the image has {count} channel{'s' * (count > 1)}, but the task takes {settings.channels}{advice}"
        )
    if scan.is_volume:
        for (one, first), (other, second) in combinations(zip(names, scan.channels, strict=False), 2):
            if is_copy(first, second):
                raise ValueError(f"its channels {one} and {other} hold the same values")


def crop_box(shape: tuple[int, ...], settings: Preprocessing, labels: np.ndarray | None = None) -> Box:
    """The part of the oriented grid that the network sees. With no labels to crop by, that is all of it."""
    if settings.crop == "centre" and settings.crop_side:
        return box_around(np.array(shape) / 2, settings.crop_side, shape)
    structure = bounding_box(labels) if settings.crop == "labels" and labels is not None else None
    if structure is None:
        return whole_box(shape)
    if settings.crop_side is None:
        return box_around(box_centre(structure), box_sides(structure) * (1 + 2 * settings.crop_margin), shape)
    if (box_sides(structure) / shape).min() >= ALREADY_CROPPED_SHARE:
        return whole_box(shape)
    return box_around(box_centre(structure), settings.crop_side, shape)


def network_input(scan: Scan, box: Box, settings: Preprocessing) -> np.ndarray:
    """The box of the oriented scan as float32 (N, C, *size)."""
    return _network_input(scan, Grid(scan, box, settings), settings)


def _network_input(scan: Scan, grid: Grid, settings: Preprocessing) -> np.ndarray:
    crop, sliced = grid.view(scan.array), settings.layout == "slices"
    if len(scan.channels) == 1:
        channels = grid.resampled(crop)[None]
    elif not scan.is_volume and crop.dtype == np.uint8 and crop.shape[-1] == 3:
        channels = _resize_colour(crop, grid.after.tolist())
    else:
        channels = np.stack([grid.resampled(channel) for channel in np.moveaxis(crop, -1, 0)])
    if len(channels) > settings.channels:
        channels = np.einsum("c,c...->...", LUMA, channels)[None]
    elif len(channels) < settings.channels:
        channels = channels.repeat(settings.channels, axis=0)
    blacks, whites = np.broadcast_to(scan.extents or (scan.black, scan.full_scale), (len(channels), 2)).T
    if scan.is_volume or settings.window:
        blacks = np.zeros_like(blacks)
    for channel in np.flatnonzero(blacks):
        channels[channel] -= float(blacks[channel])
    # Slices are scaled by their whole volume, so that the crop and the slice step do not change them.
    scale_intensities(channels, scan.channels if sliced else channels, (whites - blacks).tolist(), settings)
    if scan.array.dtype.kind == "f" and not np.isfinite(channels).all():
        raise ValueError("the image holds values too large for float32")
    channels = grid.fit(channels)
    return np.ascontiguousarray(channels.swapaxes(0, 1)) if sliced else channels[None]


def _resize_colour(crop: np.ndarray, size: Sequence[int]) -> np.ndarray:
    """Pillow resizes three bytes a pixel in a third of the time of three planes of floats."""
    picture = Image.fromarray(crop).resize((size[1], size[0]), Image.Resampling.BILINEAR)
    return np.array([np.asarray(band) for band in picture.split()], np.float32)
