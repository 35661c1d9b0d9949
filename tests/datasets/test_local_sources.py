import io
import shutil
import stat
import tarfile
import zipfile

import pytest

from edcp.datasets.gather import gather
from edcp.datasets.sources import Phantoms, Source
from edcp.datasets.sources.archives import unpack
from edcp.datasets.sources.availability import original_files, present_domains, require_available
from edcp.errors import InputError


def archive_of(path, name, link=False, size=4):
    if path.suffix == ".zip":
        info = zipfile.ZipInfo(name)
        info.external_attr = (stat.S_IFLNK if link else stat.S_IFREG) << 16
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(info, bytes(size), zipfile.ZIP_DEFLATED)
    else:
        info = tarfile.TarInfo(name)
        info.type, info.linkname, info.size = (tarfile.SYMTYPE, "..", 0) if link else (tarfile.REGTYPE, "", size)
        with tarfile.open(path, "w:gz") as archive:
            archive.addfile(info, io.BytesIO(bytes(size)))
    return path


@pytest.mark.parametrize("suffix", [".zip", ".tgz"])
@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("a/../../escaped", {}, "outside"),
        ("..\\escaped", {}, "outside"),
        ("{tmp}/escaped", {}, "outside"),
        ("link", {"link": True}, "link"),
        ("big", {"size": 2000}, "size limit"),
    ],
)
def test_unsafe_archives_are_refused(tmp_path, monkeypatch, suffix, name, options, cause):
    monkeypatch.setattr("edcp.datasets.sources.archives.MAX_BYTES", 1000)
    archive = archive_of(tmp_path / f"set{suffix}", name.format(tmp=tmp_path), **options)
    with pytest.raises(InputError, match=cause):
        unpack(archive, tmp_path / "out")
    assert set(tmp_path.rglob("*")) == {archive, tmp_path / "out"}


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archive_reads_like_its_folder(tmp_path, build, kind):
    gather(Source(layout="vptta", phantoms=Phantoms(count=2, size=(32, 32)), domains=("B", "E")), tmp_path / "made")
    folder = tmp_path / "made/files"
    (folder / "._REFUGE_train.csv").write_text("left by macOS")
    source = Source(layout="vptta", path=shutil.make_archive(tmp_path / "set", kind, folder))
    assert present_domains([source]) == ["B", "E"]
    assert original_files(source) == [source.path]
    from_folder = build("fundus", Source(layout="vptta", path=folder))
    assert [(c.name, c.digest) for c in build("fundus", source)] == [(c.name, c.digest) for c in from_folder]
    source.path.write_bytes(source.path.read_bytes()[:5000])
    with pytest.raises(InputError, match=r"cut short|cannot be unpacked"):
        build("fundus", source)


def test_a_missing_set_says_where_to_get_it_and_where_to_put_it(tmp_path):
    with pytest.raises(InputError, match=rf"(?s)zmiclab\.github\.io.*{tmp_path.name}"):
        require_available(Source(layout="mmwhs", path=tmp_path))
    (tmp_path / "notes.txt").touch()
    with pytest.raises(InputError, match="holds no file of MM-WHS"):
        require_available(Source(layout="mmwhs", path=tmp_path))


def test_linked_folders_are_followed_once(tmp_path, save, noise):
    file = save("elsewhere/drishtiGS_001.png", noise(2, 2))
    (tmp_path / "set").mkdir()
    (tmp_path / "set/link").symlink_to(file.parent)
    (file.parent / "loop").symlink_to(tmp_path / "set")
    assert original_files(Source(layout="drishti", path=tmp_path / "set")) == [tmp_path / "set/link" / file.name]


def test_users_files_are_never_replaced(tmp_path):
    (tmp_path / "files").mkdir()
    archive = archive_of(tmp_path / "files/set.zip", "drishtiGS_001.png")
    with pytest.raises(InputError, match="keep your own files elsewhere"):
        gather(Source(layout="drishti", path=archive), tmp_path)
    assert archive.exists()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({}, "needs `path`"),
        ({"layout": "mmwhs", "download": True}, "cannot be downloaded"),
        ({"layout": "vptta", "path": "x", "phantoms": {}}, "either"),
        ({"layout": "brats", "phantoms": {"size": (32, 32)}}, "3 numbers"),
        ({"layout": "brats", "domains": ["T3"]}, "not T3"),
        ({"layout": "riga", "encoding": "grey"}, "neither"),
    ],
)
def test_impossible_sources_are_refused(settings, cause):
    with pytest.raises(ValueError, match=cause):
        Source(**settings)
