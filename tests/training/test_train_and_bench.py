import pytest
from typer.testing import CliRunner

import edcp
from edcp.cli.main import app


def run(*arguments):
    return CliRunner().invoke(app, [*map(str, arguments), "--device", "cpu"], catch_exceptions=False).output


@pytest.fixture
def train(manifest, tmp_path, monkeypatch):
    monkeypatch.setattr("edcp.process.tune_process", lambda: None)
    tiny = ("--task", "fundus", "--steps", 1, "--batch-size", 2, "--size", 32, "--encoder", "random")
    return lambda *options: run("train", manifest, *tiny, "--out", tmp_path / "model.safetensors", *options)


def test_train_replaces_a_file_only_when_told_to_and_leaves_only_the_model(train, tmp_path):
    out = tmp_path / "model.safetensors"
    out.write_text("mine")
    with pytest.raises(edcp.InputError, match="--overwrite"):
        train("--domain", "B")
    assert out.read_text() == "mine"
    assert "5 of 6 cases" in train("--domain", "B", "--overwrite")
    task = edcp.load_model(out).task
    assert (list(task.regions), task.preprocessing.size) == (["disc", "cup"], (32, 32))
    assert task.preprocessing.calibration and list(tmp_path.iterdir()) == [out]


@pytest.mark.parametrize(("options", "reason"), [((), "--domain"), (("--domain", "Zurich"), "Zurich")])
def test_train_needs_one_domain_of_the_manifest(train, tmp_path, options, reason):
    with pytest.raises(edcp.InputError, match=reason):
        train(*options)
    assert not list(tmp_path.iterdir())


def test_bench_prints_a_methods_time_in_units():
    unit, _, row = run("bench", "edcp", "--images", 3, "--size", 64, "--precision", "float32").splitlines()
    method, precision, units, milliseconds, updates, *_ = row.split()
    assert (method, precision, updates) == ("edcp", "float32", "3")
    if "busy" not in row:
        assert float(units) == pytest.approx(float(milliseconds) / float(unit.split()[1]), rel=0.05)


def test_bench_refuses_a_mistyped_method():
    with pytest.raises(edcp.InputError, match="tnet"):
        run("bench", "source", "tnet")
