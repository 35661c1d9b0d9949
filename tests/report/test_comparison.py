import json

import pytest
from scipy import stats

from edcp.evaluation.experiments import Experiment
from edcp.report.build import write_report
from edcp.report.files import report_files


def gaining(**gains):
    return lambda row, stream, domain, number: (60 + gains.get(row, 0)) / 100


def test_training_seeds_share_tables_and_widen_the_interval(make_seeds, out, read):
    benchmarks, results = make_seeds([gaining(edcp=gain) for gain in (2, 4, 9)], {"show": ["dice", "gain", "harm"]})
    write_report(benchmarks, results, out)
    assert {path.name for path in (out / "tables").iterdir()} == {"eyes", "summary"}
    assert {str(path.relative_to(out)) for path in out.rglob("*.*")} == set(report_files(benchmarks))
    assert json.loads((out / "metrics.json").read_text())["eyes"]["dice"]["edcp"] == 60
    line, spread = read("eyes/main-gain")["edcp"], stats.tstd([2, 4, 9])
    assert (line["Gain"], line["Runs"], line["Dice SD"]) == ("5.00", "3", f"{spread:.2f}")
    assert line["95% CI to"] == f"{5 + stats.t.ppf(0.975, 6) * spread / 3:.2f}"
    assert "training seeds 1, 2 and 3" in read("eyes/main-dice")["edcp"]["Notes"]
    assert read("eyes/main-harm")["edcp"]["Other domains Worst"] == "2.00"


def test_given_networks_are_not_counted_as_several_seeds(make_seeds, out, read):
    write_report(*make_seeds([gaining(edcp=2)] * 2, {"show": ["gain"]}, network="given"), out)
    line = read("eyes/main-gain")["edcp"]
    assert line["Runs"] == "1"
    assert "trained once" in line["Notes"]


def test_rows_are_tested_against_the_reference_with_holms_correction(make_results, out, read):
    gains = {"source": [0] * 6, "tent": [5, 6, 3, 8, 2, 6], "edcp": [5, 7, 4, 7, 3, 6]}

    def dice(row, stream, domain, number):
        return (60 + gains[row][number]) / 100

    experiment = {"show": ["dice", "gain"], "reference": "edcp", "sources": ["A"]}
    write_report(*make_results(dice, experiment, lambda _: 6, domains=("A", "B"), row_labels={"edcp": "Ours"}), out)
    table, p = (
        read("eyes/main-gain"),
        {row: stats.ttest_rel(gains[row], gains["edcp"]).pvalue for row in ("source", "tent")},
    )
    assert [line["Gain"] for line in table.values()] == ["-5.33", "-0.33", "0.00"]
    assert [line["p"] for line in table.values()] == [f"{2 * p['source']:.3g}", f"{p['tent']:.3g}", ""]
    assert [line["Significant in"] for line in read("eyes/main-dice").values()] == ["Average", "", ""]
    assert "Gain in Dice over Ours" in (out / "report.html").read_text()
    with pytest.raises(ValueError, match="`reference` names 'sar'"):
        Experiment(rows=["source"], reference="sar")


def test_the_note_on_the_control_gives_the_measured_gap(make_results, out, read):
    rows = {name: {"method": name} for name in ("source", "norm", "tent", "sar")}
    write_report(*make_results(gaining(), {"show": ["dice"]}, rows=rows), out)
    assert "(norm-all) is not in this table" in read("eyes/main-dice")["sar"]["Notes"]
    rows["own"] = {"method": "norm", "options": {"share": 1}}
    write_report(*make_results(gaining(own=4, tent=4.1, sar=3.7), {"show": ["dice"]}, rows=rows), out)
    notes = read("eyes/main-dice")["sar"]["Notes"]
    assert "tent and sar swap" in notes
    assert "own, the control, does only that; its mean Dice is within 0.3" in notes


def test_the_report_opens_with_who_wins_by_how_much_and_whom_it_harms(make_results, out, read):
    def dice(row, stream, domain, number):
        harmed = (stream.source, domain) == ("B", "C")
        return (60 + {"source": 0, "tent": 1, "edcp": -12 if harmed else 6}[row]) / 100

    first = make_results(dice, {"show": ["dice"], "orders": ["paper", "own"]}, labels={"C": "Clinic"})
    second = make_results(gaining(tent=-1), {"show": ["dice"]}, name="flat")
    write_report(first[0] + second[0], first[1] | second[1], out)
    eyes, flat = read("summary/overview").values()
    assert (eyes["Best method"], eyes["Over no adaptation gain"]) == ("edcp", "3.00")
    assert (eyes["Over the runner-up method"], eyes["Over the runner-up lead"]) == ("tent", "2.00")
    harm = [eyes[f"Whom it harms {name}"] for name in ("worst shift", "gain", "cases (%)")]
    assert harm == ["B → Clinic", "-12.00", f"{100 / 9:.2f}"]
    assert (flat["Best method"], flat["Whom it harms gain"]) == ("source", "")
    opening = (out / "report.html").read_text().partition("<table")[0]
    assert "edcp on 1 and source on 1" in opening
    assert "at worst by 12.0 Dice (eyes, B → Clinic)" in opening
