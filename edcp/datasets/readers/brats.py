"""BraTS 2018 to 2023: one folder a visit, whose four sequences are four domains with one mask."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from edcp.datasets.listing import Listing
from edcp.datasets.manifests.manifest import Case
from edcp.datasets.readers.entry import Entry
from edcp.datasets.sources.catalogue import NIFTI, RELEASES
from edcp.datasets.sources.source import Source
from edcp.errors import InputError

FILE = re.compile(rf"(?P<visit>.+)(?P<joint>[_-])(t1|t1ce|t2|flair|t1n|t1c|t2w|t2f|seg){NIFTI}", re.IGNORECASE)
ENDINGS = {"_": ("t1", "t1ce", "t2", "flair"), "-": ("t1n", "t1c", "t2w", "t2f")}
RELEASE = re.compile(r"brats(-[a-z]+|\d*)", re.IGNORECASE)
ENHANCING_AS_THREE = "0=0,1=1,2=2,3=4"


def read_brats(listing: Listing, source: Source) -> Iterator[Entry]:
    folders = defaultdict(list)
    for file in listing.files:
        folders[file.parent].append(file)
    files = listing.matching(FILE.pattern)
    visits = {(found["visit"], found["joint"]): file for file in files if (found := FILE.fullmatch(file.name))}
    wanted = _of_one_release({visit for visit, _ in visits}, source, listing.root)
    for (visit, joint), file in sorted(visits.items()):
        if visit not in wanted:
            continue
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


def _of_one_release(visits: set[str], source: Source, root: Path) -> set[str]:
    """Other sets name their sequences alike, and BraTS's own releases share patients under other names."""
    visits = {visit for visit in visits if not any(fnmatchcase(f"-{visit}", name) for name in source.exclude)}
    releases = {visit: found[0].upper() for visit in visits if (found := RELEASE.match(visit))}
    if len(names := sorted(set(releases.values()))) > 1:
        raise InputError(f"{root}: holds the releases {' and '.join(names)}; name the folder of one as `path`")
    if releases and (others := sorted(visits - releases.keys())):
        print(f"{root}: left out {len(others)} cases not named as BraTS's are, such as {others[0]}", file=sys.stderr)
    return set(releases) or visits


def _file(folder: Listing, stem: str, sibling: Path) -> Path:
    found = folder.matching(re.escape(stem) + NIFTI)
    return found[0] if found else sibling.with_name(f"{stem}.nii.gz")
