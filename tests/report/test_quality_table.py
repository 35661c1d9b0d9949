import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

from edcp.errors import InputError
from edcp.report.build import write_report
from edcp.report.files import report_files
from edcp.report.ranking import excess_risk, spearman


def test_ranking_measures():
    dice = pd.Series([90.0, 60, 30])
    assert excess_risk(dice, dice) == 0
    # Risks of 70, 55 and 40 against 10, 25 and 40. Ties give 40 throughout.
    assert excess_risk(-dice, dice) == pytest.approx(30) and excess_risk(0 * dice, dice) == pytest.approx(15)
    score, dice = (pd.Series(each) for each in np.random.default_rng(0).integers(0, 5, (2, 30)))
    assert spearman(score, dice) == pytest.approx(spearmanr(score, dice).statistic) and spearman(0 * score, dice) == 0


def test_the_table_and_the_plot(make_results, out, read):
    experiment = {"rows": ["source", "tent"], "sources": ["A"], "show": ["quality"]}
    benchmarks, results = make_results(lambda row, stream, domain, number: [0.45, 0.75, 0.95][number], experiment)
    with pytest.raises(InputError, match="no quality"):
        write_report(benchmarks, results, out)
    for path in results["eyes"].runs:
        cases = pd.read_csv(path)
        dice = cases["dice_disc"] - 0.05
        review = (dice < 0.5) | (cases["position"] == 2)
        cases.assign(quality=dice - 0.1, entropy=dice, review=review.astype(int)).to_csv(path, index=False)
    write_report(benchmarks, results, out)
    _, *figures = read("summary/quality")["All"].values()
    assert list(map(float, figures[:7])) == pytest.approx([1, -1, 0, 28.06, 10, 100, 50], abs=0.1)
    assert all((out / file).is_file() for file in report_files(benchmarks))
    assert (out / "figures/summary/quality-plot.png").is_file()
