"""The raw fundus releases: whole photographs, each set with masks of its own kind."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from edcp.datasets.listing import Listing
from edcp.datasets.manifests.encodings import CUP
from edcp.datasets.manifests.manifest import Case
from edcp.datasets.readers.entry import Entry
from edcp.datasets.sources.catalogue import RELEASES
from edcp.datasets.sources.source import Source
from edcp.errors import InputError
from edcp.imaging.read import read_mask
from edcp.imaging.scan import Scan, describe_shape

DRISHTI_VOTES = (0, 64, 128, 191, 255)


def read_drishti(listing: Listing, source: Source) -> Iterator[Entry]:
    threshold = (DRISHTI_VOTES[source.experts - 1] + DRISHTI_VOTES[source.experts]) // 2
    for domain, image in _photographs(listing, source):
        disc, cup = (listing.named(f"{image.stem}_{part}segSoftmap.png", image) for part in ("OD", "cup"))
        yield Entry(Case("", image, disc, domain, ""), read_values=partial(_disc_and_cup, cup=cup, threshold=threshold))


def read_rim_one(listing: Listing, source: Source) -> Iterator[Entry]:
    for domain, image in _photographs(listing, source):
        disc, cup = (listing.named(f"{image.stem}-{part}-Avg.png", image) for part in ("Disc", "Cup"))
        patient = f"{domain}-{image.stem.rpartition('-')[0]}"
        yield Entry(Case("", image, disc, domain, patient), read_values=partial(_left_labels, cup=cup), view=_left_view)


def read_refuge(listing: Listing, source: Source) -> Iterator[Entry]:
    # Photographs with the outlines drawn on them would give the answer away.
    listing = Listing([file for file in listing.files if "illustration" not in "/".join(file.parts[-3:-1]).lower()])
    for domain, image in _photographs(listing, source):
        yield Entry(Case("", image, listing.named(f"{image.stem}.bmp", image), domain, ""), "vptta")


def _photographs(listing: Listing, source: Source) -> Iterator[tuple[str, Path]]:
    for domain, pattern in RELEASES[source.layout].domains.items():
        yield from ((domain, image) for image in listing.matching(pattern))


def _disc_and_cup(disc: Path, cup: Path, threshold: int) -> Scan:
    """Labels from two maps that run from 0 to 255. A cup that pokes out of the disc counts as disc too."""
    in_disc, in_cup = (_marked(path, threshold) for path in (disc, cup))
    if in_disc.shape != in_cup.shape:
        raise InputError(f"is {describe_shape(in_disc.shape)}, but {cup} is {describe_shape(in_cup.shape)}")
    return Scan(np.where(in_cup, np.uint8(CUP), in_disc))


def _marked(path: Path, threshold: int) -> np.ndarray:
    values = read_mask(path).array
    return values > (threshold if values.max() > 1 else 0)


def _left_labels(disc: Path, cup: Path) -> Scan:
    return _left_view(_disc_and_cup(disc, cup, threshold=127))


def _left_view(pair: Scan) -> Scan:
    height, width = pair.shape
    if width <= height:
        raise InputError(f"is {describe_shape(pair.shape)}, so not a stereo pair side by side")
    return Scan(pair.array[:, : width // 2])
