import math
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
from typer.testing import CliRunner

from edcp.cli.main import app
from edcp.errors import InputError
from edcp.inference import streaming
from edcp.inference.resuming import Checkpoint
from edcp.segmenting import cases, run
from edcp.segmenting.ledger import Ledger
from edcp.segmenting.parts import Part
from edcp.segmenting.run import segment
from tests.segmenting.samples import ADAPTING, SOURCE, left_out, masks, summary, write_picture
from tests.segmenting.test_resuming import break_off_at

LEARNING = replace(SOURCE, method="tent", method_options={"learning_rate": 0.1})
CONSTRUCTOR = ["--constructor", "tests.segmenting.samples:thresholds", "--precision", "float32"]


@pytest.fixture(autouse=True)
def one_network_at_a_time(monkeypatch):
    """Threads stand for processes here, but torch.fx patches every module of a process while it traces one."""
    lock = threading.Lock()

    def alone(function, *arguments, **settings):
        with lock:
            return function(*arguments, **settings)

    for module, name in [(run, "load_model"), (run, "adapt"), (streaming, "predict")]:
        monkeypatch.setattr(module, name, partial(alone, getattr(module, name)))


def part(options, number, total=2):
    return replace(options, part=Part(number, total))


def test_parts_that_run_at_once_end_with_the_folder_of_a_whole_call(tmp_path, model, noise, monkeypatch):
    scans = [*noise, write_picture(tmp_path / "elsewhere/0.png")]
    for broken in noise[3:5]:
        broken.write_bytes(broken.read_bytes()[:60])
    segment(model, scans, tmp_path / "whole", SOURCE)
    meeting = threading.Barrier(3, timeout=60)

    def write_mask(labels, scan, path, real=cases.write_mask):
        if path.name in (f".partial.{number}_mask.png" for number in range(3)):
            meeting.wait()
        real(labels, scan, path)

    monkeypatch.setattr(cases, "write_mask", write_mask)
    monkeypatch.setattr(Checkpoint, "due", True)
    with ThreadPoolExecutor(3) as pool:
        outcomes = pool.map(lambda number: segment(model, scans, tmp_path / "out", part(SOURCE, number, 3)), [3, 1, 2])
    assert [(outcome.segmented, len(outcome.problems)) for outcome in outcomes] == [(2, 0), (2, 1), (1, 1)]
    for read in (masks, summary, left_out):
        assert read(tmp_path / "out") == read(tmp_path / "whole")


def test_files_that_arrive_between_parts_move_no_input_to_another(tmp_path, model, noise):
    assert segment(model, noise[1:], tmp_path / "out", part(SOURCE, 1)) == (3, 0, [])
    assert segment(model, noise, tmp_path / "out", part(SOURCE, 2)) == (3, 0, [])
    assert segment(model, noise, tmp_path / "out", SOURCE) == (0, 6, [])
    assert segment(model, noise, tmp_path / "out", part(SOURCE, 9, 9)) == (0, 0, [])


@pytest.mark.parametrize("overwrite", [False, True])
def test_each_part_learns_from_its_own_inputs_and_resumes_alone(tmp_path, model, noise, monkeypatch, overwrite):
    for start in (0, 1):
        segment(model, noise[start::2], tmp_path / "apart", LEARNING)
    options = replace(LEARNING, overwrite=overwrite)
    if overwrite:
        segment(model, noise, tmp_path / "out", LEARNING)
        assert masks(tmp_path / "out") != masks(tmp_path / "apart")
    break_off_at(4, monkeypatch, model, noise, tmp_path / "out", part(options, 1))
    assert segment(model, noise, tmp_path / "out", part(options, 2)) == (3, 0, [])
    assert segment(model, noise, tmp_path / "out", part(options, 1)) == (1, 2, [])
    assert masks(tmp_path / "out") == masks(tmp_path / "apart")
    assert [row["part"] for row in summary(tmp_path / "out")] == ["1/2", "2/2"] * 3


def test_parts_start_from_a_given_state_and_save_their_own(tmp_path, model, noise):
    given, alone = (replace(LEARNING, state=tmp_path / f"{name}.safetensors") for name in ("given", "alone"))
    for options in (given, alone):
        segment(model, noise[:2], tmp_path / options.state.stem, options)
    before = given.state.read_bytes()
    for stop in (4, 6):
        segment(model, noise[2:stop], tmp_path / "out", part(given, 1))
    segment(model, noise[2::2], tmp_path / "expected", alone)
    assert masks(tmp_path / "out") == masks(tmp_path / "expected")
    assert given.state.read_bytes() == before
    assert (tmp_path / "given.part-1-of-2.safetensors").read_bytes() == alone.state.read_bytes()


@pytest.mark.parametrize("other", [SOURCE, part(SOURCE, 1), part(SOURCE, 1, 3), part(ADAPTING, 2)])
def test_any_call_but_another_part_waits(tmp_path, model, noise, monkeypatch, other):
    waiting, later = threading.Event(), []

    def write_mask(labels, scan, path, real=cases.write_mask):
        if path.name == ".partial.0_mask.png" and not later:
            later.append(pool.submit(segment, model, noise, tmp_path / "out", other))
            assert waiting.wait(60)
        real(labels, scan, path)

    monkeypatch.setattr(cases, "write_mask", write_mask)
    monkeypatch.setattr("edcp.inference.resuming.print", lambda *_, **__: waiting.set(), raising=False)
    with ThreadPoolExecutor(1) as pool:
        assert segment(model, noise, tmp_path / "out", part(SOURCE, 1)) == (3, 0, [])
    if other.method == "source":
        assert later[0].result().already_done
    else:
        assert "other settings" in str(later[0].exception())


@pytest.mark.parametrize("text", ["0/4", "5/4", "1", "1/0", "a/b", "/4", "-1/4"])
def test_a_part_is_counted_from_one(text):
    with pytest.raises(InputError, match="from 1 to N"):
        Part.parse(text)


@pytest.mark.slurm
def test_a_slurm_array_shares_one_folder(tmp_path, model, noise):
    for start in range(3):
        segment(model, noise[start::3], tmp_path / "apart", ADAPTING)
    words = [sys.executable, "-m", "edcp", "segment", model, tmp_path / "in", "--out", tmp_path / "out", *CONSTRUCTOR]
    command = " ".join(map(str, words)) + " --method vptta --part $SLURM_ARRAY_TASK_ID/3"
    submit = ["sbatch", "--wait", "--array=1-3", "--mem=4G", f"--output={tmp_path}/%a.log", "--wrap", command]
    subprocess.run(submit, check=True, cwd=Path(__file__).parents[2])
    assert masks(tmp_path / "out") == masks(tmp_path / "apart")
    assert [row["part"] for row in summary(tmp_path / "out")] == ["1/3", "2/3", "3/3"] * 2
    assert any("6 of all 6" in log.read_text() for log in tmp_path.glob("*.log"))


def command(monkeypatch, *words):
    monkeypatch.setattr("edcp.process.tune_process", lambda: None)
    monkeypatch.setattr(sys, "path", [*sys.path])
    return CliRunner().invoke(app, ["segment", *map(str, words), *CONSTRUCTOR], catch_exceptions=False).output


@pytest.mark.parametrize("unknown", [math.nan, math.inf])
def test_a_folder_goes_on_though_a_measure_is_no_number(tmp_path, model, noise, monkeypatch, unknown):
    """As the shift is for an nnU-Net, which has no BatchNorm."""
    segment(model, noise[:1], out := tmp_path / "out", LEARNING)
    with closing(Ledger(out)) as ledger:
        ledger.put([replace(entry, row=entry.row | {"shift": unknown}) for entry in ledger])
    command(monkeypatch, model, noise[1], "--out", out)
    assert [row["method"] for row in summary(out)] == [LEARNING.method] * 2


@pytest.mark.parametrize("named", [[], ["--method", "source"], ["--method", "norm"]])
def test_adapting_is_mentioned_only_if_no_method_was_named(tmp_path, model, noise, monkeypatch, named):
    printed = command(monkeypatch, model, noise[0], "--out", tmp_path / "out", *named)
    assert ("not adapted" in printed) == ("edcp compare" in printed) == (not named)


@pytest.mark.parametrize("begun", [SOURCE, LEARNING])
def test_with_no_method_a_folder_goes_on_with_its_own_whatever_the_default(tmp_path, model, noise, monkeypatch, begun):
    monkeypatch.setattr("edcp.cli.segment.DEFAULT_METHOD", "norm")
    segment(model, noise[:2], out := tmp_path / "out", begun)
    assert f"method of the masks in {out}: {begun.method}" in command(monkeypatch, model, *noise[1:], "--out", out)
    assert len({(row["method"], row.get("options")) for row in summary(out)}) == 1 and len(summary(out)) == 6
    command(monkeypatch, model, noise[0], "--out", tmp_path / "new")
    assert summary(tmp_path / "new")[0]["method"] == "norm"
    segment(model, noise[1:2], tmp_path / "new", begun)
    with pytest.raises(InputError, match="say with --method"):
        command(monkeypatch, model, noise[2], "--out", tmp_path / "new")
