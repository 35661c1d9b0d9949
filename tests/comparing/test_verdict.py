import numpy as np
import pytest
from scipy import stats

from edcp.comparing import verdict
from edcp.comparing.standings import Standings
from edcp.comparing.verdict import gains_of, patients_needed, verdict_of


def test_many_patients_give_students_interval_with_bonferronis_correction():
    gains = np.random.default_rng(0).normal(0.02, 0.1, (400, 3))
    low, high = stats.ttest_1samp(gains, 0).confidence_interval(1 - 0.05 / 3)
    found = gains_of(gains)
    assert found.low == pytest.approx(low, abs=0.002) and found.high == pytest.approx(high, abs=0.002)


def test_equal_gains_leave_room_for_a_harmed_patient_as_clopper_and_pearson_do():
    share = stats.binomtest(0, 20).proportion_ci().high
    assert gains_of(np.full((20, 1), 0.03)).low == pytest.approx(0.03 - 0.13 * share, abs=0.001)


@pytest.mark.parametrize(
    "draw",
    [
        lambda random: random.normal(0, 0.1, (20, 6)),
        lambda random: 0.06 - 0.3 * (random.random((20, 1)) < 0.2) + random.normal(0, 0.02, (20, 6)),
    ],
    ids=["normal", "a fifth harmed"],
)
def test_methods_that_do_not_help_are_seldom_advised(draw, monkeypatch):
    monkeypatch.setattr(verdict, "DRAWS", 2000)
    random = np.random.default_rng(0)
    assert np.mean([verdict_of(gains_of(draw(random))).kind == "adapt" for _ in range(300)]) <= 0.05


@pytest.mark.parametrize(
    ("count", "means", "expected"),
    [
        (20, [0.05, 0.1, -0.1], ("adapt", 1)),
        (7, [0.05, 0.5], ("too few", None)),
        (10, [0.0, 0.01], ("too few", None)),
        (80, [0.0, -0.1], ("do not adapt", None)),
        (500, [0.005], ("do not adapt", None)),
    ],
)
def test_the_verdict(count, means, expected):
    assert verdict_of(gains_of(np.random.default_rng(0).normal(means, 0.01, (count, len(means))))) == expected


def test_the_patients_that_are_asked_for_would_tell():
    gains = np.random.default_rng(0).normal(0, 0.05, (10, 2))
    gains += 0.04 - gains.mean(axis=0)
    assert verdict_of(gains_of(gains)).kind == "too few"
    assert patients_needed(gains) == 20
    assert verdict_of(gains_of(np.tile(gains, (2, 1)))).kind == "adapt"


def standings(cases):
    """Each case is a patient, a domain and the gain of `norm share=1`."""
    rows = [
        {"method": method, "patient": patient, "domain": domain, "x_dice": 0.5 + gain * share, "seconds": 1.0}
        for patient, domain, gain in cases
        for method, share in {"source": 0, "norm share=1": 1}.items()
    ]
    return Standings(rows, ["x"])


def test_a_patient_counts_once_however_many_cases_they_have():
    others = [(f"p{number}", "A", 0.1) for number in range(11)]
    once, often = (standings([("one", "A", -0.2)] * count + others).table.loc["norm share=1"] for count in (1, 30))
    assert often.drop("harmed").tolist() == pytest.approx(once.drop("harmed").tolist())
    assert (once["gain"], once["harmed"], often["harmed"]) == (pytest.approx(0.9 / 12), 1, 30)
    assert "too few" in standings([(f"p{number % 3}", "A", 0.3) for number in range(60)]).advice()[0]


def test_the_advice_gives_the_flags_and_names_a_domain_that_loses():
    advice = standings([(f"p{n}", "A", 0.2) for n in range(20)] + [("q", "B", -0.05)]).advice()
    assert advice[0].startswith("Use --method norm --option share=1: it gains +0.188")
    assert "lost Dice in B" in advice[1]
