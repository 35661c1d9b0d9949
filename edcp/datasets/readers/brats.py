"""BraTS 2018 to 2023: one folder a visit, whose four sequences are four domains with one mask."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from edcp.datasets.listing import Listing
from edcp.datasets.manifests.manifest import Case
from edcp.datasets.readers.entry import Entry
from edcp.datasets.sources.catalogue import NIFTI, RELEASES
from edcp.datasets.sources.source import Source

FILE = re.compile(rf"(?P<visit>.+)(?P<joint>[_-])(t1|t1ce|t2|flair|t1n|t1c|t2w|t2f|seg){NIFTI}", re.IGNORECASE)
ENDINGS = {"_": ("t1", "t1ce", "t2", "flair"), "-": ("t1n", "t1c", "t2w", "t2f")}
ENHANCING_AS_THREE = "0=0,1=1,2=2,3=4"


def read_brats(listing: Listing, source: Source) -> Iterator[Entry]:
    folders = defaultdict(list)
    for file in listing.files:
        folders[file.parent].append(file)
    files = listing.matching(FILE.pattern)
    visits = {(found["visit"], found["joint"]): file for file in files if (found := FILE.fullmatch(file.name))}
    for (visit, joint), file in sorted(visits.items()):
        own = Listing(folders[file.parent])
        # Kaggle's copy of 2020 calls one mask W39_1998.09.19_Segm.nii.
        masks = own.matching(rf"{re.escape(visit + joint)}seg{NIFTI}") or own.matching(rf".+_Segm{NIFTI}")
        if not masks and any("validation" in part.lower() for part in (visit, file.parent.parent.name)):
            continue
        mask = masks[0] if masks else _file(own, f"{visit}{joint}seg", file)
        # Since 2023 the last number counts one patient's visits, and the enhancing tumour is 3.
        patient, encoding = (visit.rpartition("-")[0] or visit, ENHANCING_AS_THREE) if joint == "-" else (visit, None)
        for domain, ending in zip(RELEASES[source.layout].domains, ENDINGS[joint], strict=True):
            image = _file(own, f"{visit}{joint}{ending}", file)
            yield Entry(Case(f"{domain}-{visit}", image, mask, domain, patient), encoding)


def _file(folder: Listing, stem: str, sibling: Path) -> Path:
    found = folder.matching(re.escape(stem) + NIFTI)
    return found[0] if found else sibling.with_name(f"{stem}.nii.gz")
