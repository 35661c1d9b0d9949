"""Which files make the image of a manifest's row."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from edcp.datasets.manifests.mask_columns import region_columns
from edcp.datasets.manifests.table import cell_path, read_table
from edcp.errors import InputError

Rows = list[tuple[int, dict[str, str]]]
# In the manifests that edcp writes, these follow `image`.
FURTHER_CHANNEL = "edcp_channel_"


def read_image_table(path: Path, others: Sequence[str], names: Sequence[str] | None = None) -> tuple[Rows, list[str]]:
    """The rows, and their columns of images: one for each of the channels' `names`, or else `image`.

    Where the names are not known, two or more columns of scans are taken for channels.
    """
    if names:
        with suppress(InputError):
            return read_table(path, [*(columns := [name.lower() for name in names]), *others]), columns
    try:
        rows = read_table(path, ["image", *others])
    except InputError as error:
        if names and "no column" in str(error):
            raise InputError(f"{error}; or, in place of image, {', '.join(names)}") from error
        with suppress(InputError):
            if names is None and len(columns := _columns_of_scans(rows := read_table(path, others), path.parent)) > 1:
                return rows, columns
        raise
    further = (column for _, row in rows for column in row if column.startswith(FURTHER_CHANNEL))
    return rows, ["image", *dict.fromkeys(further)]


def with_siblings(images: list[Path], names: Sequence[str]) -> dict[Path, tuple[Path, ...] | str]:
    """For each image that is named as one of several channels: the files of its case, or what is wrong with them."""
    from edcp.imaging.channels import group_channels
    from edcp.imaging.read import image_suffix

    files = []
    for folder in {image.parent for image in images}:
        with suppress(OSError):
            files += sorted(file for file in folder.iterdir() if image_suffix(file) or file.is_dir())
    groups, _ = group_channels([file.with_name(file.name[: -len(image_suffix(file)) or None]) for file in files], names)
    return {
        files[member]: group.problem or tuple(files[each] for each in group.members)
        for group in groups
        for member in group.members
    }


def _columns_of_scans(rows: Rows, folder: Path) -> list[str]:
    others = {"mask", "domain", "patient", "", *region_columns(list(rows[0][1]) if rows else [])}
    cells = (cell for _, row in rows for cell in row.items() if cell[0] not in others)
    return list(dict.fromkeys(column for column, cell in cells if cell and os.path.lexists(cell_path(cell, folder))))
