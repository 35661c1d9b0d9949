from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit

import edcp
from edcp.quality.assessment import Assessment
from edcp.segmenting.run import segment
from tests.segmenting.conftest import model  # noqa: F401
from tests.segmenting.samples import SOURCE, eye, summary, write_picture


def found(quality):
    return Assessment({"a": quality}, doubts={"a": "the network is unsure of a"})


def test_a_known_bias_is_undone_and_the_mark_follows():
    estimates = np.random.default_rng(0).uniform(0.1, 0.9, 300)
    calibration = edcp.calibrate([*map(found, estimates)], expit(1 + 1.5 * logit(estimates))[:, None])
    assert calibration(found(0.6)).quality == pytest.approx(expit(1 + 1.5 * logit(0.6)), abs=0.01)
    assert found(0.6).reasons and not calibration(found(0.6)).reasons
    assert calibration(found(0)).quality == 0 and calibration(Assessment({"a": 0.5})).quality == 0.5


@pytest.mark.parametrize("seed", range(5))
def test_misleading_cases_never_reorder_the_masks(seed):
    estimates = np.sort(np.random.default_rng(seed).random(6))
    calibration = edcp.calibrate([*map(found, estimates)], np.round(1 - estimates)[:, None])
    assert (np.diff([calibration(found(each)).quality for each in estimates]) > 0).all()


def test_too_few_cases_change_nothing_and_wrong_ones_are_refused():
    assert edcp.calibrate([found(0.5)] * 4, [[1]] * 4)(found(0.5)) == found(0.5)
    for dice in ([[85]] * 5, [[1]] * 4, [[1, 1]] * 5):
        with pytest.raises(edcp.InputError, match="from 0 to 1"):
            edcp.calibrate([found(0.5)] * 5, dice)


def test_references_calibrate_a_whole_folder_for_as_long_as_they_are_enough(tmp_path, model):  # noqa: F811
    def rows(**options):
        segment(model, [tmp_path / "in"], tmp_path / "out", replace(SOURCE, **options))
        return summary(tmp_path / "out")

    for number in range(7):
        write_picture(tmp_path / f"in/{number}.png")
        if number < 5:
            write_picture(tmp_path / f"truth/{number}.png", np.array([255, 128, 0], np.uint8)[np.roll(eye(), 9, 0)])
    before, after = rows()[-1], rows(references=tmp_path / "truth")
    assert [row["calibrated_on"] for row in after] == ["5"] * 7
    error = [abs(float(row["quality_cup"]) - float(after[0]["cup_dice"])) for row in (before, after[-1])]
    assert error[1] < error[0] / 3
    write_picture(tmp_path / "in/7.png")
    assert {row["quality"] for row in rows()} == {after[0]["quality"]}
    (tmp_path / "truth/0.png").unlink()
    undone = rows(references=tmp_path / "truth")[-1]
    assert undone["quality"] == before["quality"] and "calibrated_on" not in undone
