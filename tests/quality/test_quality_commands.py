"""What the commands add to a mask's assessment."""

import numpy as np
from typer.testing import CliRunner

import edcp
from edcp.cli.main import app
from edcp.segmenting.run import segment
from tests.segmenting.samples import PICTURES, SOURCE, eye, summary, thresholds, write_picture


def test_source_scans_give_an_imported_model_a_profile(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("edcp.process.tune_process", lambda: None)
    command = ["import", "model", "--out", "imported", "--source-scans", "source", "--overwrite"]
    command += ["--constructor", "tests.segmenting.samples:thresholds"]
    edcp.save_model(thresholds(), tmp_path / "model", PICTURES)
    for number in range(5):
        write_picture(tmp_path / f"source/{number}.png")
        if number >= 3:
            said = CliRunner().invoke(app, command, catch_exceptions=False).output
            assert ("With 5 scans or more" in said) == (number == 3)
    write_picture(tmp_path / "in/eye.png")
    write_picture(tmp_path / "in/ramp.png", np.indices(eye().shape, np.uint8)[0])
    segment(tmp_path / "imported", [tmp_path / "in"], tmp_path / "out", SOURCE)
    usual, other = summary(tmp_path / "out")
    assert "unlike" not in usual["review_reason"] and "unlike the training scans" in other["review_reason"]


def test_a_mask_that_is_no_optic_disc_is_marked(tmp_path):
    edcp.save_model(thresholds(), tmp_path / "model", PICTURES.preprocessed(finder="optic-disc"))
    segment(tmp_path / "model", [write_picture(tmp_path / "eye.png")], tmp_path / "out", SOURCE)
    (row,) = summary(tmp_path / "out")
    assert (row["review"], row["review_reason"]) == ("True", "no optic disc was recognised")
