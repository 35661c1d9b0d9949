"""ORIGA: folders called Images and Masks, as those of the sets that it is often bundled with are too."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from edcp.datasets.listing import Listing
from edcp.datasets.manifests.manifest import Case
from edcp.datasets.readers.entry import Entry
from edcp.datasets.sources.catalogue import RELEASES
from edcp.datasets.sources.source import Source
from edcp.errors import InputError
from edcp.imaging.read import PICTURE_SUFFIXES

PART_OF_A_SET = re.compile(r"images?|masks?|train(ing)?|test(ing)?|val(id(ation)?)?|set[ _-]?[ab]")
OWN_NAME = re.compile(r"(aglaia_gt_|origa.?)?\d{3}", re.IGNORECASE)


def read_origa(listing: Listing, source: Source) -> Iterator[Entry]:
    (domain,) = RELEASES[source.layout].domains
    own = _own_pictures(listing)
    images, masks = (Listing([file for file in own if _kind(file) == kind]) for kind in ("image", "mask"))
    for image in images.matching(".*"):
        mask = masks.named(f"{image.stem}.png", image.parent.with_name("Masks") / image.name)
        yield Entry(Case("", image, mask, domain, ""))


def _kind(file: Path) -> str:
    return file.parent.name.lower().removesuffix("s")


def _own_pictures(listing: Listing) -> list[Path]:
    """Those of the folder named for ORIGA; or else of the source's own folder; or else numbered as ORIGA's are."""
    sets = defaultdict(list)
    for file in listing.files:
        if file.suffix.lower() in PICTURE_SUFFIXES and _kind(file) in ("image", "mask"):
            folders = reversed(file.parent.relative_to(listing.root).parts)
            sets[next((name for name in folders if not PART_OF_A_SET.fullmatch(name.lower())), "")].append(file)
    candidates = (
        [name for name in sets if name.lower() == "origa"]
        or [name for name in sets if "origa" in name.lower()]
        or [name for name in sets if not name]
        or [name for name, files in sets.items() if len(sets) == 1 and all(OWN_NAME.fullmatch(f.stem) for f in files)]
    )
    if sets and len(candidates) != 1:
        raise InputError(
            f"{listing.root}: cannot tell whether ORIGA is in {' or '.join(candidates or sets)}. "
            "Call its folder ORIGA, or name that folder as `path`"
        )
    return sets[candidates[0]] if sets else []
