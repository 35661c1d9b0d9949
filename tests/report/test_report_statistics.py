import numpy as np
import pandas as pd
import pytest
from scipy import stats

from edcp.report.statistics import detection, gain_interval
from edcp.report.table import Column, Line, Table, as_csv


def cases(dice, patients):
    frame = pd.DataFrame({"dice": dice, "patient": patients, "position": range(len(dice))})
    return frame.assign(order="paper", stream="only", source="A")


def test_the_interval_is_scipys_and_more_slices_of_a_patient_do_not_narrow_it():
    generator = np.random.default_rng(1)
    unadapted, gains = generator.uniform(0, 90, 40), generator.normal(2, 3, 40)
    expected = stats.bootstrap([gains], np.mean, method="percentile", random_state=0).confidence_interval
    for copies in (1, 30):
        patients = np.repeat(np.arange(40), copies)
        found = gain_interval(cases((unadapted + gains)[patients], patients), cases(unadapted[patients], patients))
        assert found == pytest.approx(expected, abs=0.1)


def test_one_patient_gives_no_interval():
    assert np.isnan(gain_interval(cases([2, 3], [0, 0]), cases([1, 1], [0, 0]))).all()


@pytest.mark.parametrize(
    ("marks", "expected"),
    [
        ("................", (1, 0, 0)),
        ("x.......x.......", (1, 1, 0)),
        ("............x...", (1, 1, 0)),
        (".............x..", (1, 0, 1)),
        (".......x.xx.....", (1, 1, 2)),
    ],
)
def test_detection_by_hand(marks, expected):
    stream = {"position": range(16), "domain": list("A" * 8 + "B" * 8), "new_domain": [mark == "x" for mark in marks]}
    twice = pd.concat([pd.DataFrame(stream)] * 2).astype({"domain": "category"})
    assert detection(twice) == tuple(2 * count for count in expected)


def test_ties_share_a_mark_and_negative_numbers_stay_numbers():
    lines = [Line(["-a", -1.001]), Line(["b", -1.002]), Line(["c", 3]), Line(["d", np.nan]), Line(["e", -9], False)]
    table = Table("", [Column("Method"), Column("Error", "low")], lines)
    assert [cells[1].mark for cells in table.cells()] == ["best", "best", "second", None, None]
    assert as_csv(table).splitlines()[1] == "'-a,-1.00,Error,,"
