"""The VPTTA archive and RIGA+: disc crops, listed in CSV files for each site."""

import re
from collections.abc import Iterator
from pathlib import Path

from edcp.datasets.listing import Listing
from edcp.datasets.manifests.manifest import Case
from edcp.datasets.manifests.table import cell_path, read_table
from edcp.datasets.readers.entry import Entry
from edcp.datasets.sources.catalogue import RELEASES
from edcp.datasets.sources.source import Source
from edcp.errors import InputError

PART = re.compile(r"_(train|test)$", re.IGNORECASE)


def read_vptta(listing: Listing, source: Source) -> Iterator[Entry]:
    for domain, image, mask in _listed(listing, source):
        yield Entry(Case("", image, mask, domain, ""), "vptta")


def read_riga(listing: Listing, source: Source) -> Iterator[Entry]:
    for domain, image, mask in _listed(listing, source):
        rated = mask.with_name(re.sub(r"(-[1-6])?\.tif$", f"-{source.rater}.tif", mask.name))
        yield Entry(Case("", image, rated, domain, ""), "riga")


def _listed(listing: Listing, source: Source) -> Iterator[tuple[str, Path, Path]]:
    for domain, pattern in RELEASES[source.layout].domains.items():
        # A site's order is its training list, then its test list.
        tables = listing.matching(pattern)[::-1]
        # A list with the site's bare name beside those two is another set's, or both of them again.
        tables = [table for table in tables if PART.search(table.stem)] or tables
        if source.domains and domain not in source.domains:
            continue
        if len(tables) == 1 and PART.search(tables[0].stem):
            raise InputError(f"{tables[0]}: the site needs both its _train.csv and its _test.csv")
        for table in tables:
            for line, row in read_table(table, ("image", "mask")):
                if not (row.get("image") and row.get("mask")):
                    raise InputError(f"{table}, line {line}: needs an image and a mask")
                yield domain, cell_path(row["image"], table.parent), cell_path(row["mask"], table.parent)
