import hashlib
import io
import json
import random
import zipfile
from importlib import import_module
from pathlib import Path

import pytest

from edcp.datasets.checkpoints import fetch_checkpoints
from edcp.datasets.gather import gather
from edcp.datasets.sources import Source
from edcp.datasets.sources.availability import require_available
from edcp.errors import InputError, WriteError

CONTENT = random.Random(0).randbytes(400_000)


def zipped(content=CONTENT, name="set/scan.bin"):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()


@pytest.fixture
def fetch(server, tmp_path):
    server.body = zipped()

    def run(**options):
        gather(Source(layout="riga", download={"url": server.url, **options}), tmp_path / "raw")
        return (tmp_path / "raw/files/set/scan.bin").read_bytes()

    return run


def test_checksum_is_recorded_and_a_download_is_not_repeated(server, fetch, tmp_path):
    assert fetch() == fetch() == CONTENT
    receipt = json.loads((tmp_path / "raw/receipt.json").read_text())
    assert receipt["sha256"] == {"set.zip": hashlib.sha256(server.body).hexdigest()}
    assert len(server.requests) == 1


@pytest.mark.parametrize("ranges", [True, False])
def test_cut_connections_end_in_the_right_file(server, fetch, ranges):
    server.cuts, server.ranges = [140_000, 140_000], ranges
    assert fetch(checksum=f"md5:{hashlib.md5(server.body).hexdigest()}") == CONTENT
    assert "Range" in server.requests[1]


@pytest.mark.parametrize("replaced", [False, True])
def test_a_later_run_resumes_unless_the_file_changed(server, fetch, tmp_path, replaced):
    server.cuts = [140_000, 0, 0]
    with pytest.raises(InputError, match="run again to resume"):
        fetch()
    assert not (tmp_path / "raw/receipt.json").exists()
    if replaced:
        server.body, server.tag = zipped(CONTENT[::-1]), '"2"'
    assert fetch() == (CONTENT[::-1] if replaced else CONTENT)
    assert int(server.requests[-1]["Range"][6:-1]) > 100_000


def test_a_run_killed_after_the_last_byte_finishes(server, fetch, tmp_path):
    fetch()
    (archive,) = tmp_path.rglob("set.zip")
    archive.rename(archive.with_name(".partial.set.zip"))
    assert fetch() == CONTENT
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("kind", "body", "cause"),
    [
        ("text/html; charset=utf-8", b"Please sign in", "web page"),
        ("application/zip", b"\n<!DOCTYPE html><html>Quota exceeded", "web page"),
        ("application/json", b'{"error": "busy"}', "not a ZIP or tar"),
    ],
)
def test_a_page_in_place_of_the_archive_is_refused_and_not_kept(server, fetch, kind, body, cause):
    server.kind, server.body = kind, body
    with pytest.raises(InputError, match=cause):
        fetch()
    server.kind, server.body = "application/zip", zipped()
    assert fetch() == CONTENT


def test_a_wrong_checksum_leaves_nothing(fetch, tmp_path):
    with pytest.raises(InputError, match="checksum"):
        fetch(checksum="sha256:" + "0" * 64)
    assert not list(tmp_path.rglob("*.zip")) + list(tmp_path.rglob("*.bin"))


@pytest.mark.parametrize(("status", "tries"), [(404, 1), (403, 1), (503, 2)])
def test_only_passing_faults_are_retried(server, fetch, status, tries):
    server.status = status
    with pytest.raises(InputError, match=str(status)):
        fetch()
    assert len(server.requests) == tries


def test_an_oversized_download_is_refused(fetch, monkeypatch):
    monkeypatch.setattr("edcp.datasets.sources.download.MAX_BYTES", 1000)
    with pytest.raises(InputError, match="size limit"):
        fetch()


@pytest.mark.parametrize("refusal", [401, 403, 200], ids=["401", "403", "a page to sign in"])
def test_kaggle_gets_credentials_only_once_it_refuses(server, fetch, monkeypatch, refusal):
    from kagglehub.config import KaggleApiCredentials

    def headers(credentials, service="kaggle"):
        monkeypatch.setattr("kagglehub.config.get_kaggle_credentials", lambda: credentials)
        server.url, server.requests = f"{server.url}x", []
        assert fetch(service=service) == CONTENT
        return [request.get("Authorization") for request in server.requests]

    token = KaggleApiCredentials(api_key="token")
    assert headers(None) == headers(token) == [None]
    require_available(Source(layout="brats", download={"url": server.url, "service": "kaggle"}))
    server.refusal = refusal
    assert headers(token) == [None, "Bearer token"]
    assert headers(KaggleApiCredentials(username="me", key="key")) == [None, "Basic bWU6a2V5"]
    with pytest.raises(InputError, match="KAGGLE_API_TOKEN"):
        headers(None)
    with pytest.raises(InputError, match=r"answered|web page"):
        headers(token, "http")
    assert len(server.requests) == 1


@pytest.fixture
def drive(server, monkeypatch):
    """Google's folder page is stood in for; gdown itself walks it, and fetches each file from loopback."""
    import gdown

    pages = {
        "Polyp": [("2", "images.zip", "application/octet-stream")],
        "top": [
            ("1", "Fundus.zip", "application/octet-stream"),
            ("Polyp", "Polyp", "application/vnd.google-apps.folder"),
            ("3", "Kvasir-SEG.zip", "application/octet-stream"),
        ],
    }
    fetched, download = [], gdown.download

    def from_loopback(id, **options):
        fetched.append(id)
        download(server.url, quiet=True, **options)

    def page(folder_id, **_):
        return folder_id, pages.get(folder_id, pages["top"])

    monkeypatch.setattr(import_module("gdown.download_folder"), "_parse_embedded_folder_view", page)
    monkeypatch.setattr(gdown, "download", from_loopback)
    return fetched


def test_only_the_fundus_part_of_vptta_s_folder_is_fetched(server, drive, tmp_path):
    server.body = zipped()
    for _ in range(2):
        gather(Source(layout="vptta", download=True), tmp_path)
    assert drive == ["1"]
    assert (tmp_path / "files/set/scan.bin").read_bytes() == CONTENT


def test_released_networks_come_from_a_drive_folder_or_a_local_copy(server, drive, tmp_path):
    server.body = b"<html>Too many users have downloaded this file"
    with pytest.raises(InputError, match="web page"):
        fetch_checkpoints(tmp_path / "a")
    server.body, server.cuts = zipped(name="models/REFUGE_Valid/last-Res_Unet.pth"), [140_000]
    (tmp_path / "copy.zip").write_bytes(server.body)
    for folder, path in (("a", None), ("b", tmp_path / "copy.zip"), ("c", tmp_path / "b/files")):
        found = fetch_checkpoints(tmp_path / folder, path)
        assert {domain: file.read_bytes() for domain, file in found.items()} == {"D": CONTENT}
    with pytest.raises(InputError, match="Get them from"):
        fetch_checkpoints(tmp_path / "d", tmp_path / "missing")


@pytest.mark.parametrize(("prefix", "named"), [(".partial.", "downloads"), ("scan.bin", "scan.bin")])
def test_a_full_disk_names_the_file(fetch, monkeypatch, prefix, named):
    real = Path.open

    def on_a_full_disk(path, mode="r", *more, **options):
        is_full = mode in ("ab", "wb") and path.name.startswith(prefix)
        return real(Path("/dev/full") if is_full else path, mode, *more, **options)

    monkeypatch.setattr(Path, "open", on_a_full_disk)
    with pytest.raises(WriteError, match=f"cannot write .*{named}.*: No space left"):
        fetch()
