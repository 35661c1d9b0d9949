import io
import random
import tarfile
import zipfile
from pathlib import Path

import pytest

from edcp.datasets.sources.archives import unpack
from edcp.errors import InputError

FILES = {f"{index}.png": random.Random(index).randbytes(20_480) for index in range(3)}
SECOND_HEADER = 512 + 20_480


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def tarred(mode="w"):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode=mode) as archive:
        for name, data in FILES.items():
            (info := tarfile.TarInfo(name)).size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return content.getvalue()


def flipped(content, place):
    return content[:place] + bytes([content[place] ^ 255]) + content[place + 1 :]


def unpacked(folder, files):
    (folder / "all.zip").write_bytes(zipped(files))
    unpack({folder / "all.zip": Path()}, folder / "out")
    return sorted(path.read_bytes() for path in (folder / "out").rglob("*.png"))


DAMAGED = {
    "cut between files": tarred()[:SECOND_HEADER],
    "cut in a header": tarred()[: SECOND_HEADER + 100],
    "a damaged header": flipped(tarred(), SECOND_HEADER),
    "a wrong checksum": flipped(tarred("w:gz"), -6),
    "never copied": bytes(5000),
}


@pytest.mark.parametrize("name", DAMAGED)
def test_a_damaged_tar_never_passes_for_a_whole_one(tmp_path, name):
    with pytest.raises(InputError, match=r"inner\.tar: cannot be unpacked"):
        unpacked(tmp_path, {"inner.tar": DAMAGED[name]})


@pytest.mark.parametrize("mode", ["w", "w:gz", "w:bz2", "w:xz"])
def test_a_whole_tar_passes(tmp_path, mode):
    assert unpacked(tmp_path, {"inner.tar": tarred(mode)}) == sorted(FILES.values())


def test_inner_archives_of_one_name_lose_no_file(tmp_path):
    sites = {f"{site}.zip": zipped({"data.zip": zipped({"1.png": site})}) for site in "abcd"}
    assert unpacked(tmp_path, sites) == [b"a", b"b", b"c", b"d"]
