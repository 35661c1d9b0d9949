import csv
import itertools
import json
import re
from html.parser import HTMLParser

import pytest

from edcp.errors import InputError
from edcp.report.build import write_report
from edcp.report.files import report_files
from edcp.report.published import COLUMNS, FIGURES, SITES
from edcp.report.reading import read_records

GAINS = {"source": 0, "tent": -0.02, "edcp": 0.05}


def by_domain(row, stream, domain, number):
    return {"A": 0.5, "B": 0.6, "C": 0.8}.get(domain, 0.7) + GAINS.get(row, 0)


def column(folder, name, heading):
    with (folder / f"tables/eyes/{name}.csv").open(newline="") as file:
        return [line[heading] for line in csv.DictReader(file)]


def test_a_column_is_the_mean_over_images_and_the_average_weighs_sources_alike(make_results, out):
    experiment = {"show": ["table1", "distances"], "orders": ["paper", "own"]}
    write_report(*make_results(by_domain, experiment, cases={"A": 1, "B": 1, "C": 3}.get), out)
    assert column(out, "table1", "A disc") == ["75.00", "73.00", "80.00"]
    assert column(out, "table1", "C cup") == ["45.00", "43.00", "50.00"]
    assert column(out, "table1", "Average") == ["62.50", "60.50", "67.50"]
    assert column(out, "main-distances", "HD95 disc") == ["3.25", "3.45", "2.75"]
    assert re.search(r"source.*<ins>62.5</ins> \|\n.*\n.*\*\*67.5\*\*†", (out / "tables/eyes/table1.md").read_text())
    assert r"\textbf{67.5}\rlap" in (out / "tables/eyes/table1.tex").read_text()
    assert json.loads((out / "metrics.json").read_text())["eyes"]["dice"]["edcp"] == 67.5
    assert "eyes,source,eyes source,4,75.0,70.0" in (out / "stream.csv").read_text()


def test_names_that_look_like_numbers_stay_text(make_results, out):
    """The patients are 010, 011, 10, 11 and so on."""
    benchmarks, results = make_results(by_domain, {"show": ["dice", "gain"]}, domains=("01", "1", "2"))
    write_report(benchmarks, results, out)
    assert column(out, "main-dice", "01 disc") == column(out, "main-dice", "1 disc") == ["70.00", "68.00", "75.00"]
    assert read_records(results["eyes"].runs, ["disc", "cup"])["patient"].nunique() == 9


def test_a_row_with_fewer_runs_gains_only_on_those(make_results, out):
    def dice(row, stream, domain, number):
        return 0.5 + GAINS[row] + 0.1 * stream.seed

    experiment = {"orders": ["paper", "mixed"], "seeds": [0, 1], "once": ["tent"], "show": ["gain", "orders"]}
    write_report(*make_results(dice, experiment), out)
    assert column(out, "main-gain", "Runs") == ["4", "1", "4"]
    assert column(out, "main-gain", "Gain") == ["0.00", "-2.00", "5.00"]
    for heading in ("95% CI from", "95% CI to"):
        assert column(out, "main-gain", heading) == ["", "-2.00", "5.00"]
    assert column(out, "main-gain", "SD over seeds") == ["7.07", "", "7.07"]
    assert column(out, "main-gain", "SD over orders") == ["0.00", "", "0.00"]
    assert column(out, "main-orders", "mixed") == ["50.00", "", "55.00"]


def test_harm_shows_on_one_source_and_recipe_alone(make_results, out):
    def dice(row, stream, domain, number):
        return 0.5 - 0.2 * (row == "edcp" and stream.own and stream.source == "B" and stream.recipe == "strong")

    experiment = {"orders": ["paper", "own"], "recipes": ["plain", "strong"], "show": ["harm", "recipes"]}
    write_report(*make_results(dice, experiment), out)
    assert column(out, "main-harm", "Own domain Worst") == ["0.00"] * 3 + ["-20.00"]
    assert column(out, "main-harm", "Own domain B")[-1] == "-20.00"
    assert column(out, "main-harm", "Other domains Worst") == ["0.00"] * 4
    assert column(out, "main-harm", "Recipe") == ["plain", "plain", "strong", "strong"]
    assert column(out, "main-recipes", "Gain strong") == ["0.00"] * 3


def test_forgetting_is_the_last_round_against_the_best(make_results, out):
    falling = itertools.cycle([0.6, 0.7, 0.4])
    experiment = {"rounds": 3, "show": ["forgetting"]}
    write_report(*make_results(lambda *_: next(falling), experiment, lambda _: 1, domains=("A", "B")), out)
    assert column(out, "main-forgetting", "Round 2") == ["65.00"] * 3
    assert column(out, "main-forgetting", "Last minus best") == ["-30.00"] * 3


def test_times_that_load_disturbed_are_not_printed(make_results, out):
    rows = {name: {"method": name} for name in ("source", "tent", "sar")}
    benchmarks, results = make_results(by_domain, {"show": ["table5"]}, rows=rows)
    costs = [{"seconds": None, "relative": 1}, {"relative": 2.5}, {"seconds": None, "relative": None}]
    for path, cost in zip(results["eyes"].measurements.values(), costs, strict=True):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"version": 2} | cost))
    write_report(benchmarks, results, out)
    assert column(out, "table5", "Time") == ["1.00", "2.50", ""]
    assert column(out, "table5", "ms") == ["", "500.00", ""]


def test_settings_sweep_and_cost(make_results, out):
    rows = {
        "source": {"method": "source"},
        "tent": {"method": "tent", "sweep": {"learning_rate": [1, 3, 2]}},
        "open": {"method": "edcp", "options": {"gate": False, "rate": 1}},
        "edcp": {"method": "edcp", "options": {"gate": True, "rate": 1}},
    }
    write_report(*make_results(by_domain, {"show": ["table4", "table5"]}, rows=rows), out)
    assert column(out, "table4", "gate") == ["", "", "no", "yes"]
    assert "rate" not in (out / "tables/eyes/table4.md").read_text()
    assert column(out, "table5", "Time") == column(out, "table4", "Time") == ["1.00", "2.00", "3.00", "4.00"]
    assert [bool(best) for best in column(out, "table5", "Best in")] == [False, True, False, False]
    assert column(out, "sweep", "Chosen") == ["", "yes", ""]


@pytest.mark.parametrize(
    ("settings", "experiment", "shown"),
    [
        ({}, {}, True),
        ({"as_published": False}, {}, False),
        ({"synthetic": True}, {}, False),
        ({"domains": SITES[:4]}, {}, False),
        ({}, {"rounds": 2}, False),
        ({}, {"orders": ["mixed"]}, False),
        ({}, {"recipes": ["strong"]}, False),
    ],
)
def test_published_figures_stand_only_beside_the_same_protocol(make_results, out, settings, experiment, shown):
    settings = {"domains": SITES, "as_published": True} | settings
    write_report(*make_results(by_domain, {"show": ["table1"]} | experiment, **settings), out)
    assert ("edcp (published)" in column(out, "table1", "Method")) == shown
    if shown:
        assert column(out, "table1", "A disc")[-1] == "77.81"
        assert column(out, "table1", "Best in")[-1] == ""


def test_an_ablation_row_is_published_only_with_the_papers_other_settings(make_results, out):
    rows = {
        "source": {"method": "source"},
        "whole": {"method": "edcp", "options": {"gate": False, "decomposed": False, "alignment": True}},
        "fast": {"method": "edcp", "options": {"gate": False, "rate": 1}},
    }
    write_report(*make_results(by_domain, {"show": ["table4"]}, rows=rows, domains=SITES, as_published=True), out)
    assert column(out, "table4", "Dice") == ["61.00", "63.68", "61.00", "64.04", "61.00"]


def test_published_lines_average_to_their_last_figure():
    for view in ("table1", "table2", "table3"):
        for *figures, average in FIGURES[view].values():
            assert len(figures) + 1 == len(COLUMNS[view])
            assert sum(figures) / len(figures) == pytest.approx(average, abs=0.03)


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.names, self.links = set(), []
        self.feed(page)

    def handle_starttag(self, name, attributes):
        self.names.add(name)
        self.links += [value for attribute, value in attributes if attribute in ("src", "href")]


def test_the_whole_report_is_listed_reproducible_marked_and_keeps_text_as_text(make_results, out, tmp_path):
    views = ["dice", "gain", "forgetting", "harm", "detection", "settings", "efficiency", "figure3", "timeline"]
    domains = ("=1+1", "<script>$x_{$|", "NA")
    benchmarks, results = make_results(
        by_domain, {"show": views, "rounds": 2}, domains=domains, synthetic=True, absent=("ORIGA",), leaking=True
    )
    (out / "tables/eyes").mkdir(parents=True)
    (out / "tables/eyes/stale.csv").touch()
    write_report(benchmarks, results, out, ["heart"])
    assert "absent: heart" in (out / "report.html").read_text()
    files = report_files(benchmarks)
    assert sorted(files) == sorted(str(path.relative_to(out)) for path in out.rglob("*.*"))
    for file in set(files) - {"report.tex"}:
        text = (out / file).read_bytes().decode(errors="ignore")
        assert "synthetic" in text.lower()
        assert "/" not in file or ("ORIGA" in text and "leaks" in text)
    tags = Tags((out / "report.html").read_text())
    assert "script" not in tags.names
    assert all(link.startswith(("#", "data:")) for link in tags.links)
    assert column(out, "main-dice", "'=1+1 disc")
    assert r"\<script\>\$x\_{\$\| disc" in (out / "tables/eyes/main-dice.md").read_text()
    assert r"\ensuremath{>}\$x\_\{\$\ensuremath{|}}" in (out / "tables/eyes/main-dice.tex").read_text()
    assert column(out, "main-detection", "Noticed within 5 (%)") == ["100.00"]
    assert column(out, "main-detection", "Method") == ["edcp"]

    reordered = results["eyes"].model_copy(update={"runs": results["eyes"].runs[::-1]})
    write_report(benchmarks, {"eyes": reordered}, tmp_path / "again", ["heart"])
    assert all((out / file).read_bytes() == (tmp_path / "again" / file).read_bytes() for file in files)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda lines: lines[:-1], "missing, cut or repeated"),
        (lambda lines: lines[:-6], "missing, cut or repeated"),
        (lambda lines: lines + lines[1:], "missing, cut or repeated"),
        (lambda lines: [*lines[:-1], lines[-1][:-12]], "edcp.csv"),
        (lambda lines: [lines[0], *("2" + line[1:] for line in lines[1:])], "record format 2"),
        (lambda lines: [lines[0].replace("dice_cup", "dice_rim"), *lines[1:]], "no column 'dice_cup'"),
    ],
)
def test_a_damaged_record_makes_no_table(make_results, out, tmp_path, damage, cause):
    report = make_results(by_domain, {"show": ["dice"]})
    record = tmp_path / "eyes-edcp.csv"
    record.write_text("\n".join(damage(record.read_text().splitlines())))
    with pytest.raises(InputError, match=cause):
        write_report(*report, out)
    assert not out.exists()
