"""MM-WHS: whole-heart CT and MR, of which four structures are kept."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from edcp.datasets.listing import Listing
from edcp.datasets.manifests.manifest import Case, stem
from edcp.datasets.readers.entry import Entry
from edcp.datasets.sources.catalogue import NIFTI, RELEASES
from edcp.datasets.sources.source import Source
from edcp.imaging.read import read_mask
from edcp.imaging.scan import Scan

# mr_train_1010 has 421 for 420. The right heart and the pulmonary artery count as background.
ENCODING = "0=0,820=1,420=2,421=2,500=3,205=4,550=0,600=0,850=0"
# These pairs look like two scans of one patient.
TWINS = {"ct_train_1020": "ct_train_1001", "ct_train_1012": "ct_train_1005"}


def read_mmwhs(listing: Listing, source: Source) -> Iterator[Entry]:
    for domain, pattern in RELEASES[source.layout].domains.items():
        # By stem, since a file may lie there both packed and unpacked.
        for scan, image in {
            stem(file).lower().removesuffix("_image"): file for file in listing.matching(pattern)
        }.items():
            masks = listing.matching(f"{scan}_label{NIFTI}") or [image.with_name(f"{scan}_label.nii.gz")]
            case = Case(f"{domain}-{scan}", image, masks[0], domain, TWINS.get(scan, scan))
            yield Entry(case, ENCODING, _without_strays)


def _without_strays(path: Path) -> Scan:
    """Drop labels at the volume's border that are cut off from the heart; they would stretch the crop round it."""
    mask = read_mask(path)
    if not _border(mask.array).any():
        return mask
    from scipy import ndimage

    pieces, _ = ndimage.label(mask.array, np.ones((3, 3, 3)))
    heart = np.bincount(pieces[pieces > 0]).argmax()
    strays = np.setdiff1d(_border(pieces), [0, heart])
    return replace(mask, array=np.where(np.isin(pieces, strays), 0, mask.array))


def _border(volume: np.ndarray) -> np.ndarray:
    return np.concatenate([np.moveaxis(volume, axis, 0)[[0, -1]].ravel() for axis in range(volume.ndim)])
