import io
import shutil
import stat
import tarfile
import zipfile
from pathlib import Path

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
        unpack({archive: Path()}, tmp_path / "out")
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


def packed(kind, members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") if kind == "zip" else tarfile.open(fileobj=buffer, mode=kind) as archive:
        for name, content in members.items():
            if kind == "zip":
                archive.writestr(name, content, zipfile.ZIP_DEFLATED)
            else:
                info = tarfile.TarInfo(name)
                info.size = len(content)
                archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


@pytest.mark.parametrize("in_memory", [0, 2**20])
@pytest.mark.parametrize(("outer", "inner"), [("zip", "zip"), ("zip", "w"), ("w", "zip"), ("w:gz", "w:xz")])
def test_archives_of_archives_read_like_their_folder(tmp_path, build, monkeypatch, outer, inner, in_memory):
    monkeypatch.setattr("edcp.datasets.sources.archives.MAX_BYTES_IN_MEMORY", in_memory)
    gather(Source(layout="refuge", phantoms=Phantoms(count=1, size=(48, 48))), tmp_path / "made")
    files = sorted((tmp_path / "made/files").rglob("*.*"))
    suffix = ".zip" if inner == "zip" else ".tar"
    parts = {f"REFUGE/{n}{suffix}": packed(inner, {file.name: file.read_bytes()}) for n, file in enumerate(files)}
    (tmp_path / "set.zip").write_bytes(packed(outer, {"model.pth.tar": b"no archive", **parts}))
    source = Source(layout="refuge", path=tmp_path / "set.zip")
    assert present_domains([source]) == ["B", "D"]
    from_folder = build("fundus", Source(layout="refuge", path=tmp_path / "made/files"))
    assert [(c.name, c.digest) for c in build("fundus", source)] == [(c.name, c.digest) for c in from_folder]


@pytest.mark.parametrize(
    ("limit", "value", "cause"),
    [("MAX_BYTES", 15_000, "size limit"), ("MAX_FILES", 4, "more than 4 files"), ("MAX_DEPTH", 1, "deep")],
)
def test_limits_hold_over_all_levels_and_archives(tmp_path, monkeypatch, limit, value, cause):
    monkeypatch.setattr(f"edcp.datasets.sources.archives.{limit}", value)
    archives = [tmp_path / "a.zip", tmp_path / "b.zip"]
    for archive in archives:
        archive.write_bytes(packed("zip", {"inner.zip": packed("zip", {"x": bytes(5000), "y": bytes(5000)})}))
    with pytest.raises(InputError, match=rf"\.zip/inner\.zip: .*{cause}"):
        unpack(dict.fromkeys(archives, Path()), tmp_path / "out")
    with pytest.raises(InputError, match=cause):
        present_domains([Source(layout="refuge", path=tmp_path)])


def test_inner_archives_neither_escape_nor_replace_each_other(tmp_path):
    inner = {f"{name}.zip": packed("zip", {"x": name.encode()}) for name in "ab"}
    (tmp_path / "set.zip").write_bytes(packed("zip", inner | {"c.zip": packed("zip", {"../x": b"c"})}))
    with pytest.raises(InputError, match="outside"):
        unpack({tmp_path / "set.zip": Path()}, tmp_path / "out")
    assert sorted(file.read_text() for file in tmp_path.rglob("x")) == ["a", "b"]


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
