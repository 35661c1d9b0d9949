"""From a scan to a network's input: the one preprocessing of the pipeline and of `edcp segment`."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from edcp.errors import blamed_on
from edcp.imaging.geometry import (
    Box,
    bounding_box,
    box_around,
    box_centre,
    box_sides,
    oriented,
    oriented_spacing,
    resize,
    resize_labels,
    whole_box,
)
from edcp.imaging.intensity import scale_intensities
from edcp.imaging.masks import labels_on_grid
from edcp.imaging.read import read_mask, read_scan
from edcp.imaging.scan import Scan
from edcp.preprocessing import Preprocessing
from edcp.tasks import Task

LUMA = np.array([0.299, 0.587, 0.114], np.float32)
ALREADY_CROPPED_SHARE = 0.4


@dataclass(frozen=True)
class ProcessedCase:
    """`images` is float32 (N, C, *size), `labels` uint8 (N, *size), `spacing` mm on the processed grid."""

    images: np.ndarray
    labels: np.ndarray
    spacing: tuple[float, ...] | None


def process_case(image: Path, mask: Path, task: Task) -> ProcessedCase:
    """Read and preprocess a labelled scan."""
    settings = task.preprocessing
    scan = read_scan(image)
    with blamed_on(image):
        require_layout(scan, settings)
    with blamed_on(mask):
        labels = oriented(labels_on_grid(read_mask(mask), scan, task), scan.affine)
        box = crop_box(labels.shape, settings, labels)
        if settings.layout == "slices":
            box = (slice(box[0].start, box[0].stop, settings.slice_step), *box[1:])
        labels = labels[box]
        labels = resize_labels(labels, _grid(labels, settings))
        labels = labels if settings.layout == "slices" else labels[None]
        kept = labels.any(axis=(1, 2)) if settings.labelled_slices_only else slice(None)
        if not len(labels[kept]):
            raise ValueError("no slice inside the crop is labelled, and labelled_slices_only keeps no other")
    with blamed_on(image):
        return ProcessedCase(network_input(scan, box, settings)[kept], labels[kept], _spacing(scan, box, settings))


def require_layout(scan: Scan, settings: Preprocessing) -> None:
    if scan.is_volume == (settings.layout == "picture"):
        found, needed = ("a volume", "pictures") if scan.is_volume else ("a picture", "volumes")
        raise ValueError(f"this is {found}, but the task takes {needed}")
    channels = scan.array.size // int(np.prod(scan.shape))
    if channels not in (1, settings.channels) and (scan.affine is not None or settings.channels != 1):
        raise ValueError(f"the image has {channels} channels, but the task takes {settings.channels}")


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
    crop = oriented(scan.array, scan.affine)[box]
    if crop.ndim == len(box):
        channels = resize(crop, _grid(crop, settings))[None]
    elif scan.affine is None and crop.dtype == np.uint8:
        channels = _resize_colour(crop, _grid(crop, settings))
    else:
        channels = np.stack([resize(channel, _grid(crop, settings)) for channel in np.moveaxis(crop, -1, 0)])
    if len(channels) > settings.channels:
        channels = np.einsum("c,c...->...", LUMA, channels)[None]
    elif len(channels) < settings.channels:
        channels = channels.repeat(settings.channels, axis=0)
    images = np.ascontiguousarray(channels.swapaxes(0, 1)) if settings.layout == "slices" else channels[None]
    # Slices are scaled by their whole volume, so that the crop and the slice step do not change them.
    scale_intensities(images, scan.array if settings.layout == "slices" else images, scan.full_scale, settings)
    if scan.array.dtype.kind == "f" and not np.isfinite(images).all():
        raise ValueError("the image holds values too large for float32")
    return images


def _grid(crop: np.ndarray, settings: Preprocessing) -> tuple[int, ...]:
    if settings.size is None:
        return crop.shape[: 2 if settings.layout == "picture" else 3]
    return (len(crop), *settings.size) if settings.layout == "slices" else settings.size


def _resize_colour(crop: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """Pillow resizes three bytes a pixel in a third of the time of three planes of floats."""
    picture = Image.fromarray(crop).resize((size[1], size[0]), Image.Resampling.BILINEAR)
    return np.array([np.asarray(band) for band in picture.split()], np.float32)


def _spacing(scan: Scan, box: Box, settings: Preprocessing) -> tuple[float, ...] | None:
    spacing = oriented_spacing(scan)
    if spacing is None:
        return None
    between_slices = [settings.slice_step] if settings.layout == "slices" else []
    in_grid = box_sides(box)[len(between_slices) :] / settings.size
    return tuple((spacing * [*between_slices, *in_grid]).tolist())
