import csv
import sys
from dataclasses import replace

import numpy as np
import pytest
from torch import nn
from typer.testing import CliRunner

from edcp import save_model
from edcp.cli.main import app
from edcp.comparing import contest
from edcp.comparing.run import Entrant, Options, compare
from edcp.errors import InputError
from edcp.inference import resuming
from edcp.segmenting.run import segment
from tests.segmenting.samples import PICTURES, SOURCE, eye, summary, thresholds, write_picture

METHODS = {"vptta": Entrant("vptta", {}), "norm share=1": Entrant("norm", {"share": 1})}
OPTIONS = Options(METHODS, constructor=thresholds, device="cpu", precision="float32")


@pytest.fixture
def manifest(tmp_path):
    """Ten noisy eyes of five patients."""
    random, lines = np.random.default_rng(0), ["image,mask,patient"]
    for number in range(10):
        labels = np.roll(eye(), number - 5, 1)
        write_picture(tmp_path / f"data/images/{number}.png", labels * 80 + random.integers(0, 90, (64, 96), np.uint8))
        write_picture(tmp_path / f"data/masks/{number}.png", labels)
        lines.append(f"images/{number}.png,masks/{number}.png,={number // 2}")
    (tmp_path / "data/cases.csv").write_text("\n".join(lines))
    return tmp_path / "data/cases.csv"


def table(folder, name="scores.csv"):
    """Without the times."""
    with (folder / name).open(encoding="utf-8", newline="") as file:
        return [row | {"seconds": ""} for row in csv.DictReader(file)]


def test_each_method_scores_as_in_segment_and_a_case_is_prepared_once(tmp_path, model, manifest, monkeypatch):
    prepared, prepare = [], contest.Contest.__init__

    def counting(self, cases, adapters, step, finder):
        prepare(self, cases, adapters, lambda *given: prepared.append(1) or step(*given), finder)

    monkeypatch.setattr(contest.Contest, "__init__", counting)
    outcome = compare(model, manifest, tmp_path / "out", OPTIONS)
    assert len(prepared) == 10 and outcome.text.startswith("10 cases of 5 patients") and "too few" in outcome.text
    means = {row["method"]: row for row in table(tmp_path / "out", "methods.csv")}
    for name, (method, options) in {"source": ("source", {}), **METHODS}.items():
        alone = replace(SOURCE, method=method, method_options=options, references=manifest)
        segment(model, [tmp_path / "data/images"], tmp_path / name, alone)
        ours, theirs = [row for row in table(tmp_path / "out") if row["method"] == name], summary(tmp_path / name)
        for column in ("input", "disc_dice", "cup_hd95", "vertical_cup_to_disc_ratio_error"):
            assert [row[column] for row in ours] == [row[column] for row in theirs]
        assert float(means[name]["cup_dice"]) == pytest.approx(
            np.mean([float(row["cup_dice"]) for row in theirs]), 1e-4
        )
    assert len({row["dice"] for row in means.values()}) == 3
    assert table(tmp_path / "out")[0]["patient"] == "'=0"


@pytest.mark.parametrize(("given", "references"), [("data", None), ("data/images", "data/masks")])
def test_a_folder_serves_as_its_manifest_does(tmp_path, model, manifest, given, references):
    compare(model, manifest, tmp_path / "listed", OPTIONS)
    options = replace(OPTIONS, references=references and tmp_path / references)
    assert compare(model, tmp_path / given, tmp_path / "found", options).text.startswith("10 cases of 10 patients")
    assert table(tmp_path / "found") == [
        row | {"patient": other["patient"]}
        for row, other in zip(table(tmp_path / "listed"), table(tmp_path / "found"), strict=True)
    ]


def test_an_interrupted_comparison_goes_on_to_the_same_end(tmp_path, model, manifest, monkeypatch, capsys):
    (tmp_path / "data/images/1.png").write_bytes(b"broken")
    assert compare(model, manifest, tmp_path / "whole", OPTIONS).skipped == 1
    calls, predict = iter(range(100)), contest.predict

    def stopping(*given):
        if next(calls) == 13:
            raise KeyboardInterrupt
        return predict(*given)

    monkeypatch.setattr(resuming.Checkpoint, "due", True)
    monkeypatch.setattr(contest, "predict", stopping)
    with pytest.raises(KeyboardInterrupt):
        compare(model, manifest, tmp_path / "parts", OPTIONS)
    assert compare(model, manifest, tmp_path / "parts", OPTIONS).skipped == 1
    assert "Going on after case 5" in capsys.readouterr().err
    assert table(tmp_path / "parts") == table(tmp_path / "whole")
    assert not list((tmp_path / "parts").glob(".resume*"))


def test_a_comparison_starts_anew_in_another_precision(tmp_path, model, manifest, monkeypatch, capsys):
    def stopping(self, checkpoint):
        save(self, checkpoint)
        raise KeyboardInterrupt

    save = contest.Contest._save
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(resuming.Checkpoint, "due", True)
        patched.setattr(contest.Contest, "_save", stopping)
        compare(model, manifest, tmp_path / "out", replace(OPTIONS, precision="bfloat16"))
    assert compare(model, manifest, tmp_path / "out", OPTIONS).text.startswith("10 cases")
    assert "Going on" not in capsys.readouterr().err


def test_a_mask_that_edcp_wrote_is_no_reference(tmp_path, model, manifest):
    segment(model, [tmp_path / "data/images/3.png"], tmp_path / "made", SOURCE)
    (tmp_path / "made/3_mask.png").replace(tmp_path / "data/masks/3.png")
    assert compare(model, manifest, tmp_path / "out", OPTIONS).text.startswith("9 cases")
    assert "so it is no reference" in (tmp_path / "out/verdict.txt").read_text()


def test_an_earlier_comparison_is_replaced_only_on_request(tmp_path, model, manifest):
    (tmp_path / "scores.csv").write_text("mine")
    with pytest.raises(InputError, match="pass --overwrite"):
        compare(model, manifest, tmp_path, OPTIONS)
    compare(model, manifest, tmp_path, replace(OPTIONS, overwrite=True))
    assert len(table(tmp_path)) == 30


def grouped():
    return nn.Sequential(nn.Conv2d(1, 2, 1), nn.GroupNorm(1, 2))


def test_methods_that_the_network_cannot_take_are_left_out_with_the_reason(tmp_path, manifest):
    save_model(grouped(), model := tmp_path / "grouped.safetensors", PICTURES)
    options = replace(OPTIONS, constructor=grouped)
    with pytest.raises(InputError, match=r"no method is left(.|\n)*Left out vptta: needs statistics of the source"):
        compare(model, manifest, tmp_path / "out", options)
    text = compare(
        model, manifest, tmp_path / "out", replace(options, entrants=METHODS | {"tent": Entrant("tent", {})})
    ).text
    assert "Left out norm share=1: needs statistics to change" in text
    assert {row["method"] for row in table(tmp_path / "out")} == {"source", "tent"}


def test_a_wrong_option_is_an_error(tmp_path, model, manifest):
    with pytest.raises(InputError, match="share"):
        compare(model, manifest, tmp_path, replace(OPTIONS, entrants=METHODS | {"x": Entrant("norm", {"share": "x"})}))


def test_the_command_finds_the_method_that_helps(tmp_path, model, monkeypatch):
    """A bright corner makes every eye too dim for the thresholds, until the image's own statistics are used."""
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr("edcp.process.tune_process", lambda: None)
    for number in range(9):
        labels = np.roll(eye(), number, 1)
        picture = labels * 30
        picture[:4, :4] = 255
        write_picture(tmp_path / f"data/{number}.png", picture)
        write_picture(tmp_path / f"data/{number}_mask.png", labels)
    words = ["compare", model, tmp_path / "data", "--out", tmp_path / "out", "--precision", "float32"]
    words += ["--constructor", "tests.segmenting.samples:thresholds", "--method", "norm share=1", "--method", "edcp"]
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0 and "\nUse --method norm --option share=1: it gains" in result.stdout
    assert (tmp_path / "out/verdict.txt").read_text() == result.stdout


OWN = """
import edcp


class Spoiler(edcp.Method):
    patience: int = 100

    def setup(self, image):
        self.seen = 0

    def adapt(self, images):
        self.seen += 1
        if self.seen > self.patience:
            raise edcp.InputError("it has had enough")
        images.zero_()
"""


def test_a_method_of_ones_own_takes_part_and_cannot_spoil_the_others(tmp_path, model, manifest, monkeypatch):
    (tmp_path / "spoiling.py").write_text(OWN)
    monkeypatch.syspath_prepend(tmp_path)
    own = {"mine": Entrant("spoiling:Spoiler", {}), "weary": Entrant("spoiling:Spoiler", {"patience": 3})}
    assert (
        "Left out weary: " in compare(model, manifest, tmp_path / "all", replace(OPTIONS, entrants=own | METHODS)).text
    )
    compare(model, manifest, tmp_path / "ours", OPTIONS)
    assert [row for row in table(tmp_path / "all") if row["method"] != "mine"] == table(tmp_path / "ours")
    assert len(table(tmp_path / "all")) == 40
