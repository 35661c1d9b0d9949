"""What the page shows of one case: pictures zoomed to the structure, and the outlines on them."""

import base64
import io
from typing import Any

import numpy as np
from PIL import Image

from edcp.imaging.geometry import Box, box_sides, resize_labels, whole_box
from edcp.imaging.masks import covered
from edcp.imaging.scan import Scan
from edcp.segmenting.review.framing import framed
from edcp.segmenting.review.outlines import outline
from edcp.segmenting.review.planes import planes_of
from edcp.tasks import Task

PICTURE_SIDE, SLICE_SIDE, WHOLE_SIDE = 640, 256, 128
FEWEST_SLICES, MOST_SLICES, SLICE_MARGIN = 3, 64, 2
MOST_CHANNELS = 4


def card_of(scan: Scan, layers: dict[str, np.ndarray], task: Task, allowance: int) -> dict[str, Any]:
    """`layers` are labels on the scan's grid, the `mask` first. A volume gets about its `allowance` of pictures."""
    planes = planes_of(scan)
    layers = {name: planes.of(labels) for name, labels in layers.items()}
    channels = [planes.of(each) for each in (scan.channels[:MOST_CHANNELS] if scan.is_volume else [scan.array])]
    areas = np.sum([np.count_nonzero(labels, axis=(1, 2)) for labels in layers.values()], axis=0)
    count = int(np.clip(allowance // len(channels), FEWEST_SLICES, MOST_SLICES))
    chosen, first = _slices(areas, count)
    box, close = framed(layers, task, planes.pixel)
    shape = _shrunk(box_sides(box), SLICE_SIDE if len(areas) > 1 else PICTURE_SIDE)
    windows = [_window(channel[:, *box][chosen], scan) for channel in channels]

    def outlines(labels: np.ndarray) -> list[str]:
        labels = resize_labels(labels[box], shape)
        return [outline(covered(labels, members)) for members in task.regions.values()]

    whole, named = channels[0][first], task.preprocessing.channel_names
    frames = {"whole": whole_box(whole.shape[:2]), "pictured": box, "close": close}
    return {
        "regions": list(task.regions),
        "channels": [named[at] if at < len(named) else f"channel {at + 1}" for at in range(len(channels))],
        "shape": shape,
        "frames": {name: _rectangle(part, planes.pixel) for name, part in frames.items()},
        "sides": planes.sides,
        "depth": len(areas),
        "first": chosen.index(first),
        "whole": _picture(whole, _shrunk(np.array(whole.shape[:2]), WHOLE_SIDE), _window(whole, scan)),
        "slices": [
            {
                "number": planes.numbers[at],
                "pictures": [_picture(each[at][box], shape, on) for each, on in zip(channels, windows, strict=True)],
                "outlines": {name: outlines(labels[at]) for name, labels in layers.items()},
            }
            for at in chosen
        ],
    }


def _slices(areas: np.ndarray, count: int) -> tuple[list[int], int]:
    """All if they are few, or else some spread over those with an outline; and the one with the most inside."""
    found = np.flatnonzero(areas)
    first = int(areas.argmax()) if found.size else len(areas) // 2
    if len(areas) <= count or not found.size:
        found = np.arange(len(areas))
    near = np.unique((found[:, None] + np.arange(-SLICE_MARGIN, SLICE_MARGIN + 1)).clip(0, len(areas) - 1))
    if len(near) > count:
        near = found[((np.arange(count) + 0.5) * len(found) / count).astype(int)]
        near[np.abs(near - first).argmin()] = first
    return np.unique(near).tolist(), first


def _rectangle(box: Box, pixel: np.ndarray) -> list[float]:
    """Left, top, width and height, in the scan's true proportions."""
    return (np.array([[part.start for part in box], box_sides(box)]) * pixel)[:, ::-1].ravel().round(3).tolist()


def _shrunk(sides: np.ndarray, longest: int) -> list[int]:
    return np.maximum(1, np.rint(sides * min(1, longest / sides.max()))).astype(int).tolist()


def _window(values: np.ndarray, scan: Scan) -> tuple[float, float]:
    """Black and white. An 8-bit picture is shown as it is."""
    if values.dtype == np.uint8 and not scan.is_volume:
        return 0, 255
    lowest, highest = np.percentile(values.ravel()[:: values.size // 2**16 | 1], [0.5, 99.5]).tolist()
    return lowest, highest if highest > lowest else lowest + 1


def _picture(plane: np.ndarray, shape: list[int], window: tuple[float, float]) -> str:
    if plane.dtype != np.uint8 or window != (0, 255):
        plane = (np.clip((plane.astype(np.float32) - window[0]) / (window[1] - window[0]), 0, 1) * 255).astype(np.uint8)
    picture = Image.fromarray(plane).resize((shape[1], shape[0]), reducing_gap=2)
    picture.save(file := io.BytesIO(), "WEBP", quality=80, method=2)
    return base64.b64encode(file.getvalue()).decode()
