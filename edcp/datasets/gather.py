"""Bringing a source onto the disk: downloaded, unpacked or generated, with a receipt."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edcp.datasets.sources.archives import is_archive, own_folder, unpack
from edcp.datasets.sources.availability import local_archives, require_available
from edcp.datasets.sources.catalogue import Download
from edcp.datasets.sources.source import Source
from edcp.errors import InputError
from edcp.files import file_digest, files_under, write_text

VERSION = 1
RECEIPT = "receipt.json"


def gather(source: Source, folder: Path, workers: int | None = None) -> Path:
    """Make the source readable at `root_of(source, folder)`. The receipt records the SHA-256 of what was brought."""
    require_available(source)
    if source.path and source.path.expanduser().resolve().is_relative_to((folder / "files").resolve()):
        raise InputError(f"{source.path}: lies in a folder that the pipeline replaces; keep your own files elsewhere")
    (folder / RECEIPT).unlink(missing_ok=True)
    # Only a folder's name tells ORIGA from other sets. The rest may come in parts that belong in one folder.
    checksums, apart = {}, source.layout == "origa"
    if source.phantoms:
        from edcp.datasets.phantoms.layouts import write_phantoms

        with _replaced_whole(folder / "files") as root:
            write_phantoms(source.layout, source.phantoms, root, source.domains, workers)
            checksums = {file.relative_to(root).as_posix(): file_digest(file) for file in files_under(root)}
    elif archives := local_archives(source):
        checksums = unpack_all(archives, folder / "files", apart)
    elif source.address and not source.local:
        checksums = fetch(source.address, folder, apart)
    return write_receipt(checksums, folder)


def write_receipt(checksums: dict[str, str], folder: Path) -> Path:
    write_text(folder / RECEIPT, json.dumps({"version": VERSION, "sha256": checksums}, indent=1) + "\n")
    return folder / RECEIPT


def root_of(source: Source, folder: Path) -> Path:
    return source.local if source.local and not local_archives(source) else folder / "files"


def unpack_all(archives: list[Path], target: Path, apart: bool = False) -> dict[str, str]:
    with _replaced_whole(target) as root:
        unpack({each: Path(own_folder(each) if apart and len(archives) > 1 else "") for each in archives}, root, apart)
    return {archive.name: file_digest(archive) for archive in archives}


def fetch(address: Download, folder: Path, apart: bool = False) -> dict[str, str]:
    """Download into `folder`/downloads and unpack into `folder`/files; returns the checksums."""
    from edcp.datasets.sources.download import download

    home = download(address, folder / "downloads")
    files = list(files_under(home))
    with _replaced_whole(folder / "files") as root:
        archives = [file for file in files if address.service != "drive" or is_archive(file)]
        for file in set(files).difference(archives):
            target = root / file.relative_to(home)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target)
        unpack({archive: archive.parent.relative_to(home) for archive in archives}, root, apart)
    return {file.relative_to(home).as_posix(): file_digest(file) for file in files}


@contextmanager
def _replaced_whole(folder: Path) -> Iterator[Path]:
    """Yield an empty folder that takes the place of `folder` only if the block succeeds."""
    partial = folder.with_name(f".partial.{folder.name}")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    try:
        yield partial
        if folder.exists():
            shutil.rmtree(folder)
        partial.replace(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
