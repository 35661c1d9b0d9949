from contextlib import closing
from dataclasses import replace

import numpy as np

from edcp.segmenting.ledger import Ledger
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


def test_a_call_counts_its_masks_that_are_marked_or_were_never_judged(tmp_path, model, capsys):
    good = write_picture(tmp_path / "in/eye.png")
    write_picture(tmp_path / "in/blank.png", np.zeros((64, 96), np.uint8))
    segment(model, [tmp_path / "in"], out := tmp_path / "out", SOURCE)
    with closing(Ledger(out)) as ledger:
        blank, other = ledger
        assert blank.row["review"]
        ledger.put([replace(other, row=other.row | {"review": False})])
        capsys.readouterr()
        segment(model, [tmp_path / "in"], out, SOURCE)
        assert "Marked for review: 1 of 2 masks" in capsys.readouterr().err
        segment(model, [good], out, SOURCE)
        assert not capsys.readouterr().err
        del other.row["review"]
        ledger.put([replace(other, assessment={})])
    segment(model, [good], out, SOURCE)
    assert capsys.readouterr().err.startswith("Not judged: 1 of 1 mask")
