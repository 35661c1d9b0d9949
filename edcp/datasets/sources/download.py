"""Downloads that carry on where they stopped, and never pass off something else as the file.

pooch starts a cut transfer anew. kagglehub unpacks with no limit on size, and keeps no archive to take a checksum of.
"""

import hashlib
import shutil
import sys
import tarfile
import time
import zipfile
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlsplit

import requests

from edcp.datasets.sources.archives import MAX_BYTES, is_archive
from edcp.datasets.sources.catalogue import Download
from edcp.datasets.sources.kaggle import kaggle_authorization
from edcp.errors import InputError
from edcp.files import files_under, write_text, writing
from edcp.progress import progress

RETRY_PAUSES = (1, 2, 4, 8)
TIMEOUT = 60
CHUNK = 2**16
WEB_PAGE = "sent a web page in place of the file; get it in a browser and name it as `path`"


def download(address: Download, folder: Path) -> Path:
    """Return a folder under `folder` that holds what is at the address. A finished download is not repeated."""
    home = folder / hashlib.sha256(address.url.encode()).hexdigest()[:12]
    if address.service == "drive":
        with writing(home):
            _download_drive_folder(address, home)
    else:
        _download_archive(address, home)
    return home


def _download_archive(address: Download, home: Path) -> None:
    target = home / (PurePosixPath(urlsplit(address.url).path).name.lstrip(".") or "archive")
    if not target.exists():
        partial = target.with_name(f".partial.{target.name}")
        with writing(target):
            _transfer(address, partial)
            _verify(partial, address)
            partial.replace(target)
    else:
        _verify(target, address)


def _download_drive_folder(address: Download, home: Path) -> None:
    import gdown

    if home.exists():
        return
    partial = home.with_name(f".partial.{home.name}")
    options: dict[str, Any] = {"use_cookies": False, "timeout": TIMEOUT}
    try:
        listed: list[Any] = gdown.download_folder(address.url, output=str(partial), skip_download=True, **options)
        wanted = [file for file in listed if not any(word.lower() in file.path.lower() for word in address.without)]
        if not wanted:
            raise InputError(f"{address.url}: the folder holds no file to fetch")
        for file in wanted:
            Path(file.local_path).parent.mkdir(parents=True, exist_ok=True)
            gdown.download(id=file.id, output=file.local_path, resume=True, retries=len(RETRY_PAUSES), **options)
    except (gdown.exceptions.DownloadError, requests.RequestException) as error:
        advice = "Run again to resume, or get it in a browser and set `path`."
        raise InputError(f"{address.url}: {error}\n{advice}") from error
    for fetched in files_under(partial):
        _verify(fetched, Download(url=address.url, service="drive"))
    partial.replace(home)


def _transfer(address: Download, partial: Path) -> None:
    """Retry for as long as each try gets further, and a few times when it does not."""
    failures = furthest = 0
    while True:
        try:
            return _append_rest(address, partial)
        except requests.RequestException as error:
            size = partial.stat().st_size if partial.exists() else 0
            failures, furthest = (0, size) if size > furthest else (failures + 1, furthest)
            # The error's own text can hold a signed address that the server redirected to.
            cause = type(error).__name__ if error.response is None else f"status {error.response.status_code}"
            if failures >= len(RETRY_PAUSES):
                raise InputError(f"{address.url}: {cause} after {size:,} bytes; run again to resume") from None
            print(f"{address.url}: {cause} after {size:,} bytes; trying again", file=sys.stderr)
            time.sleep(RETRY_PAUSES[failures])


def _append_rest(address: Download, partial: Path) -> None:
    # The server's tag for the file, so that the rest of a newer file is never joined to the start of an older one.
    tag = partial.with_name(".tag")
    start = partial.stat().st_size if partial.exists() and tag.exists() else 0
    headers = {"Accept-Encoding": "identity"}
    if start:
        headers |= {"Range": f"bytes={start}-"} | ({"If-Range": known} if (known := tag.read_text()) else {})
    with _get(address, headers) as response:
        content_range = response.headers.get("Content-Range", "")
        if start and response.status_code == 416 and content_range == f"bytes */{start}":
            return
        resumed = response.status_code == 206
        if response.status_code == 416 or (resumed and not content_range.startswith(f"bytes {start}-")):
            partial.unlink(missing_ok=True)
            raise requests.HTTPError(response=response)
        _require_file(response, address.url)
        if not resumed:
            partial.unlink(missing_ok=True)
            etag = response.headers.get("ETag", "")
            write_text(tag, etag if etag.startswith('"') else response.headers.get("Last-Modified", ""))
        _append(response, partial, address.url)


def _get(address: Download, headers: dict[str, str]) -> requests.Response:
    """Kaggle gives most public sets to anyone, so it gets credentials only once it has refused."""
    response = requests.get(address.url, headers=headers, stream=True, timeout=TIMEOUT)
    refused = _is_page(response) if response.ok else response.status_code in (401, 403, 404)
    if address.service != "kaggle" or not refused:
        return response
    response.close()
    # requests drops this header when it is redirected to another host.
    signed = headers | {"Authorization": kaggle_authorization()}
    return requests.get(address.url, headers=signed, stream=True, timeout=TIMEOUT)


def _is_page(response: requests.Response) -> bool:
    return "text/html" in response.headers.get("Content-Type", "")


def _require_file(response: requests.Response, url: str) -> None:
    if 400 <= response.status_code < 500 and response.status_code not in (408, 429):
        advice = "; check your credentials, and accept the set's terms" if response.status_code in (401, 403) else ""
        raise InputError(f"{url}: the server answered {response.status_code} {response.reason}{advice}")
    response.raise_for_status()
    if _is_page(response):
        raise InputError(f"{url}: {WEB_PAGE}")


def _append(response: requests.Response, partial: Path, url: str) -> None:
    room = min(MAX_BYTES, shutil.disk_usage(partial.parent).free)
    length = int(response.headers.get("Content-Length", 0))
    with partial.open("ab") as file:
        for chunk in progress(response.iter_content(CHUNK), "Downloading (64 kB blocks)", -(-length // CHUNK)):
            if max(length, file.tell()) > MAX_BYTES or length > room:
                raise InputError(f"{url}: larger than {room:,} bytes, the size limit or the free disk space")
            file.write(chunk)


def _verify(file: Path, address: Download) -> None:
    """Remove and refuse a file that is not what was asked for, so that the next run fetches it afresh."""
    if fault := _fault(file, address):
        file.unlink()
        raise InputError(f"{address.url}: {fault}")


def _fault(file: Path, address: Download) -> str | None:
    with file.open("rb") as content:
        if content.read(256).lstrip().lower().startswith((b"<!doctype html", b"<html")):
            return WEB_PAGE
        if address.checksum:
            content.seek(0)
            algorithm, _, expected = address.checksum.partition(":")
            if (found := hashlib.file_digest(content, algorithm).hexdigest()) != expected:
                return f"the {algorithm} checksum is {found}, not {expected}"
    if (address.service != "drive" or is_archive(file)) and not (zipfile.is_zipfile(file) or tarfile.is_tarfile(file)):
        return "what it sent is not a ZIP or tar archive"
    return None
