from dataclasses import replace

import numpy as np

from edcp.segmenting.run import segment
from tests.segmenting.samples import SOURCE, eye, summary, write_picture


def test_a_call_prints_the_means_of_its_own_inputs(tmp_path, model, capsys):
    deep = eye()
    deep[36:44, 36:60] = 2  # the cup is 24 rows high, not 16, in a disc of 40
    for name, truth in {"a/1": eye(), "a/2": deep, "a/3": None, "b/1": deep}.items():
        write_picture(tmp_path / f"in/{name}.png")
        if truth is not None:
            write_picture(tmp_path / f"truth/{name}.png", truth)
    options = replace(SOURCE, references=tmp_path / "truth")
    segment(model, [tmp_path / "in"], tmp_path / "out", options)
    assert "over 3 scans" in capsys.readouterr().out
    segment(model, [tmp_path / "in/a"], tmp_path / "out", options)
    printed = capsys.readouterr().out.splitlines()

    rows = summary(tmp_path / "out")
    assert [row["reference_vertical_cup_to_disc_ratio"] for row in rows] == ["0.4", "0.6", "", "0.6"]
    assert [row["vertical_cup_to_disc_ratio_error"] for row in rows] == ["0", "-0.2", "", "-0.2"]
    assert printed[0] == "Means over 2 scans with a reference:"
    assert printed[3].split()[:2] == ["cup", f"{np.mean([float(row['cup_dice']) for row in rows[:2]]):.3f}"]
    assert printed[4].endswith("on the 2 with one: mean absolute error 0.100, mean error -0.100")


def test_nothing_is_printed_without_references(tmp_path, model, noise, capsys):
    segment(model, noise[:1], tmp_path / "out", SOURCE)
    assert not capsys.readouterr().out
