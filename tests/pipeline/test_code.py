"""Which edits change a job's digest."""

from importlib import metadata

import pytest

from edcp.errors import InputError
from edcp.pipeline import code
from tests.pipeline.conftest import forget_code

FILES = {
    "mine/__init__.py": "from . import eager\ndef __getattr__(name):\n    from . import lazy\n",
    **dict.fromkeys(["mine/eager.py", "mine/lazy.py", "mine/near.py", "mine/deep/far.py", "alone.py", "other.py"], ""),
    "constraints.txt": "pillow==1\nSimpleITK==1\nruff==1\n",
}


@pytest.fixture
def digest(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)

    def afresh(source, **options):
        (tmp_path / "mine/deep/method.py").write_text(source)
        forget_code()
        return code.code_digest("mine.deep.method", **options)

    yield afresh
    forget_code()


def edits_that_count(digest, folder, source, **options):
    counted = set()
    for name in FILES.keys() - {"constraints.txt"}:
        before = digest(source, **options)
        (folder / name).write_text(FILES[name] + "# edited\n")
        if digest(source, **options) != before:
            counted.add(name.removesuffix(".py"))
    return counted


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("", []),
        ("import alone", ["alone"]),
        ("def run():\n    from alone import thing", ["alone"]),
        ("from . import far", ["mine/deep/far"]),
        ("from ..near import thing", ["mine/near"]),
        ("from mine import thing", ["mine/lazy"]),
        ("NETWORK = 'alone:Network'", ["alone"]),
        ("NETWORK = 'alone.Network'", ["alone"]),
        ("NETWORK = 'mine.near.Network'", ["mine/near"]),
        ("importlib.import_module('alone')", ["alone"]),
        ("import_module('.far', __package__)", ["mine/deep/far"]),
        ("import_module(f'mine.deep.{name}')", ["mine/deep/far"]),
        ("NAMES = ['alone', 'alone.csv']", []),
        ("if TYPE_CHECKING:\n    import alone\nelse:\n    import other", ["other"]),
    ],
)
def test_an_edit_counts_where_the_module_may_be_loaded(digest, tmp_path, source, expected):
    assert edits_that_count(digest, tmp_path, source) == {"mine/__init__", "mine/eager", *expected}


@pytest.mark.parametrize(("chosen", "expected"), [("a", {"alone"}), ("c", {"alone", "other"})])
def test_only_the_chosen_entry_of_a_table_counts(digest, tmp_path, chosen, expected):
    counted = edits_that_count(digest, tmp_path, "TABLE = {'a': 'alone:A', 'b': 'other:B'}", chosen=chosen)
    assert counted & {"alone", "other"} == expected


def test_a_module_elsewhere_on_the_path_counts(digest, tmp_path, monkeypatch):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/elsewhere.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path / "src")
    before = digest("import elsewhere")
    (tmp_path / "src/elsewhere.py").write_text("RATE = 2")
    assert digest("import elsewhere") != before


@pytest.mark.parametrize(("module", "pin"), [("PIL.Image", "pillow"), ("SimpleITK", "SimpleITK")])
def test_a_library_counts_by_its_distribution(digest, tmp_path, monkeypatch, module, pin):
    pins, source = tmp_path / "constraints.txt", f"import {module}"
    before = digest(source)
    pins.write_text(pins.read_text().replace("ruff==1", "ruff==2"))
    assert digest(source) == before
    pins.write_text(pins.read_text().replace(f"{pin}==1", f"{pin}==2"))
    assert before != (repinned := digest(source))
    monkeypatch.setattr(metadata.Distribution, "version", "0.0")
    assert digest(source) != repinned


def test_a_broken_module_is_named(digest):
    with pytest.raises(InputError, match=r"method\.py: not valid Python"):
        digest("def (")


def test_training_follows_its_own_network():
    assert "edcp.networks.unet3d" in code.reachable("edcp.pipeline.jobs.train", chosen="unet3d")
    assert "edcp.networks.unet3d" not in code.reachable("edcp.pipeline.jobs.train", chosen="resunet34")
