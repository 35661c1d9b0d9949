"""The source networks that VPTTA's authors released, one for each fundus site."""

from pathlib import Path

from edcp.datasets.gather import fetch, unpack_all, write_receipt
from edcp.datasets.sources.catalogue import POLYPS, VPTTA_NETWORKS, VPTTA_SITES, Download
from edcp.errors import InputError
from edcp.files import files_under

FILE_NAME = "last-Res_Unet.pth"


def fetch_checkpoints(folder: Path, path: Path | None = None) -> dict[str, Path]:
    """Each site's weights by domain: from the folder or archive at `path`, or else downloaded into `folder`."""
    root = folder / "files"
    if path is None:
        write_receipt(fetch(Download(url=VPTTA_NETWORKS, service="drive", without=POLYPS), folder), folder)
    elif path.is_file():
        write_receipt(unpack_all([path], root), folder)
    else:
        root = path
    by_site = {file.parent.name: file for file in files_under(root) if file.name == FILE_NAME} if root.is_dir() else {}
    found = {domain: by_site[site] for domain, site in VPTTA_SITES.items() if site in by_site}
    if not found:
        raise InputError(f"{path or root}: holds no <site>/{FILE_NAME}. Get them from {VPTTA_NETWORKS}")
    return found
