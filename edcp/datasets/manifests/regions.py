"""A case's labels, from one mask or from a mask file for each region."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from edcp.datasets.manifests.encodings import canonical_mask, decoded, encoded_values
from edcp.datasets.manifests.label_maps import parse_encoding
from edcp.datasets.manifests.mask_columns import Mask, RegionFiles, region_key
from edcp.errors import InputError
from edcp.imaging.geometry import bounding_box
from edcp.imaging.mask_values import border, describe_value
from edcp.imaging.masks import labels_on_grid, on_grid, uncropped
from edcp.imaging.painting import joined_labels
from edcp.imaging.read import read_mask
from edcp.imaging.scan import Scan
from edcp.tasks import Task

HALF, WHITE = 128, 255
# Fewer greys than this are more likely a few labels than the votes of several people, or a blurred edge.
FEWEST_GREYS = 4
INVERTED_BORDER_SHARE = 0.9


def read_labels(mask: Mask, scan: Scan, encoding: str | None, task: Task) -> np.ndarray:
    """The task's labels on the scan's grid."""
    if not isinstance(mask, Path):
        return _joined(mask, scan, encoding, task)
    with _naming(mask):
        return labels_on_grid(canonical_mask(uncropped(read_mask(mask), scan), encoding, task), scan, task)


def read_region(path: Path, scan: Scan, encoding: str | None) -> np.ndarray:
    """Where on the scan's grid the region is. With an `encoding`, it is wherever that gives a label."""
    with _naming(path):
        mask = uncropped(read_mask(path), scan)
        values = encoded_values(mask, encoding)
        return on_grid(replace(mask, array=_encoded(values, encoding) if encoding else _marked(values)), scan)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(f"{path}: {str(error).removeprefix(f'{path}: ')}") from error


def _joined(files: RegionFiles, scan: Scan, encoding: str | None, task: Task) -> np.ndarray:
    """The smaller of two regions is painted over the larger, as in a model's own masks."""
    given, (_, first), found = dict(files), files[0], []
    if missing := [name for name in task.regions if region_key(name) not in given]:
        raise InputError(f"{first}: its row has no {', '.join(f'mask_{name}' for name in missing)}")
    for name, joined in zip(task.regions, joined_labels(task), strict=True):
        inside = read_region(given[region_key(name)], scan, encoding)
        if box := bounding_box(inside):
            found.append((box, inside[box].copy(), joined))
    labels = np.zeros(scan.shape, np.uint8, order="F" if scan.is_volume else "C")
    for box, inside, joined in sorted(found, key=lambda region: -np.count_nonzero(region[1])):
        np.copyto(labels[box], joined[labels[box]], where=inside)
    try:
        return decoded(labels, None, task)
    except InputError as error:
        cause = str(error).partition(": ")[2]
        raise InputError(f"{first}: the masks of its regions are empty, swapped or inverted: {cause}") from error


def _marked(values: np.ndarray) -> np.ndarray:
    """Any one value on a background of 0, or the greys that are over half way to white."""
    highest = values.max()
    inside = values != 0
    if not (values[inside] == highest).all():
        distinct = np.unique(values)
        if len(distinct) < FEWEST_GREYS or distinct[0] < 0 or not HALF <= highest <= WHITE:
            shown = ", ".join(map(describe_value, distinct[:8].tolist()))
            raise InputError(
                f"the mask of one region holds the values {shown}; pass an encoding that gives 1 to those of the "
                "region, and 0 to the others"
            )
        inside = values > HALF
    if (plane := inside.squeeze()).ndim == 2 and border(plane).mean() > INVERTED_BORDER_SHARE:
        raise InputError(
            f"the region would fill the picture's border; pass the encoding {describe_value(highest)}=0,0=1 if it is "
            f"drawn in black, or 0=0,{describe_value(highest)}=1 if not"
        )
    return inside


def _encoded(values: np.ndarray, encoding: str) -> np.ndarray:
    labels = sorted(set(parse_encoding(encoding).values()) - {0})
    return decoded(values, encoding, Task(regions={"region": tuple(labels or [1])})) != 0
