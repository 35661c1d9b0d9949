import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.multitest import multipletests

from edcp.report.detection import counted
from edcp.report.spreadsheet import as_csv
from edcp.report.statistics import difference, holm
from edcp.report.table import Column, Line, Table


def pairs(gains):
    """From an array by source, training seed and patient."""
    frame = pd.DataFrame(np.ndindex(gains.shape), columns=["source", "training_seed", "patient"])
    return frame.assign(gain=gains.ravel(), run=frame["source"] * gains.shape[1] + frame["training_seed"])


@pytest.mark.parametrize(("patients", "copies"), [(3, 1), (40, 1), (40, 30)])
def test_with_one_seed_it_is_scipys_t_test_and_more_slices_do_not_narrow_it(patients, copies):
    gains = np.random.default_rng(1).normal(2, 3, (2, 1, patients))
    expected = stats.ttest_1samp(gains.mean(axis=(0, 1)), 0)
    found = difference(pd.concat([pairs(gains)] * copies, ignore_index=True))
    assert found == pytest.approx((gains.mean(), *expected.confidence_interval(), expected.pvalue))


def test_patients_of_unequal_size_get_statsmodels_clustered_error():
    generator = np.random.default_rng(2)
    patients = generator.integers(12, size=200)
    gains = generator.normal(1, 2, 12)[patients] + generator.normal(size=200)
    fit = OLS(gains, np.ones(200)).fit(cov_type="cluster", cov_kwds={"groups": patients}, use_t=True)
    found = difference(pd.DataFrame({"gain": gains, "patient": patients, "source": 0, "training_seed": 0, "run": 0}))
    assert found == pytest.approx((*fit.params, *fit.conf_int()[0], *fit.pvalues))


def test_where_only_networks_differ_it_is_the_t_test_of_networks():
    networks = np.array([1.0, 4, 2.5])
    expected = stats.ttest_1samp(networks, 0)
    found = difference(pairs(np.tile(networks[None, :, None], 9)))
    assert found == pytest.approx((2.5, *expected.confidence_interval(), expected.pvalue))


@pytest.mark.parametrize(("shape", "by_network"), [((2, 2, 30), 3), ((4, 3, 8), 1)])
def test_intervals_cover_new_patients_and_new_networks(shape, by_network):
    generator, trials = np.random.default_rng(3), 200
    found = []
    for _ in range(trials):
        patients, networks = generator.normal(0, 3, shape[2]), generator.normal(0, by_network, (*shape[:2], 1))
        found.append(difference(pairs(patients + networks + generator.normal(0, 2, shape))))
    assert all((each.p < 0.05) == (not each.low <= 0 <= each.high) for each in found)
    assert 0.92 <= np.mean([each.low <= 0 <= each.high for each in found]) <= 0.99


def test_one_patient_gives_no_interval_and_equal_rows_no_difference():
    assert np.isnan(difference(pairs(np.ones((2, 2, 1))))[1:]).all()
    assert difference(pairs(np.zeros((2, 2, 5)))) == (0, 0, 0, 1)


def test_holms_correction_is_statsmodels_and_skips_what_was_not_tested():
    generator = np.random.default_rng(4)
    for count in range(1, 6):
        p = generator.choice(generator.uniform(size=8) ** 3, 2 * count)
        corrected = holm(pd.Series([np.nan, *p]))
        assert np.isnan(corrected[0])
        assert corrected[1:] == pytest.approx(multipletests(p, method="holm")[1])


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
    assert counted(twice) == tuple(2 * count for count in expected)


def test_ties_share_a_mark_and_negative_numbers_stay_numbers():
    lines = [Line(["-a", -1.001]), Line(["b", -1.002]), Line(["c", 3]), Line(["d", np.nan]), Line(["e", -9], False)]
    table = Table("", [Column("Method"), Column("Error", "low")], lines)
    assert [cells[1].mark for cells in table.cells()] == ["best", "best", "second", None, None]
    assert as_csv(table).splitlines()[1] == "'-a,-1.00,'-a,Error,,"
