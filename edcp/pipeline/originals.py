"""A digest of a user's own files, so that a changed, added or removed one is noticed.

It is of their content, because a copy on a colleague's disk has other timestamps. Each file is read once and then
recognised by its size and times.
"""

import hashlib
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from edcp.files import file_digest
from edcp.progress import progress

CACHE = Path(".snakemake/originals.tsv")


def content_digest(files: list[Path], root: Path) -> str:
    """Of the files that exist, each with its name as seen from `root`."""
    stamps = {file: _stamp(file) for file in files if file.is_file()}
    known = _remembered()
    known |= _read({stamp: file for file, stamp in stamps.items() if stamp not in known})
    listing = sorted((os.path.relpath(file, root), known[stamp]) for file, stamp in stamps.items())
    return hashlib.sha256(json.dumps(listing).encode()).hexdigest()[:16]


def place_digest(place: Path) -> str:
    """Of one file, or of all that a folder holds."""
    return content_digest([place, *place.rglob("[!.]*")], place)


def _stamp(file: Path) -> str:
    status = file.stat()
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _remembered() -> dict[str, str]:
    """A line that a kill cut short is passed over."""
    lines = CACHE.read_text().splitlines() if CACHE.exists() else []
    return {stamp: digest for stamp, _, digest in (line.partition("\t") for line in lines) if len(digest) == 64}


def _read(files: dict[str, Path]) -> dict[str, str]:
    digests = {}
    CACHE.parent.mkdir(exist_ok=True)
    with ThreadPoolExecutor() as pool, CACHE.open("a") as cache:
        read = progress(pool.map(file_digest, files.values()), "Reading new and changed originals", len(files))
        for digest, stamp in zip(read, files, strict=True):
            digests[stamp] = digest
            cache.write(f"\n{stamp}\t{digest}")
    return digests
