import csv

import pytest

from edcp.report.build import write_report
from edcp.report.files import report_files
from edcp.tasks import TASKS

INSTANCE = TASKS["fundus"].model_copy(update={"network": "small-unet", "norm": "instance"})
EXPERIMENT = {"show": ["summary"], "orders": ["paper", "own"], "sources": ["A", "B"]}


@pytest.fixture
def summarise(make_results, tmp_path):
    def tables(*tasks):
        """Each task is its settings and `gain(stream, number)` of edcp. Unadapted Dice is 45, and tent gains 1."""
        benchmarks, results = [], {}
        for index, (settings, gain) in enumerate(tasks):

            def dice(row, stream, domain, number, gain=gain):
                return (50 + {"source": 0, "tent": 1, "edcp": gain(stream, number)}[row]) / 100

            made, records = make_results(dice, EXPERIMENT, name=f"task{index}", **settings)
            benchmarks, results = benchmarks + made, results | records
        write_report(benchmarks, results, out := tmp_path / "report")
        assert {str(path.relative_to(out)) for path in out.rglob("*.*")} == set(report_files(benchmarks))
        assert "Gain in Dice across tasks" in (out / "report.html").read_text()
        read = {
            path.stem: csv.DictReader(path.read_text().splitlines()) for path in out.glob("tables/summary/*Norm.csv")
        }
        return {kind: {line["Method"]: line for line in lines} for kind, lines in read.items()}

    return tables


def test_tasks_weigh_alike_seeds_pool_and_kinds_stay_apart(summarise):
    tables = summarise(
        ({"data": "eyes", "pool": "eyes", "training_seed": 1}, lambda stream, number: 2),
        ({"data": "eyes", "pool": "eyes", "training_seed": 2}, lambda stream, number: 4 if stream.source == "A" else 8),
        ({"data": "discs", "cases": lambda domain: 20}, lambda stream, number: 30 if stream.own else 10),
        ({"data": "eyes", "task": INSTANCE}, lambda stream, number: -3),
    )
    found = {row: [line[name] for name in ("eyes", "discs", "Mean")] for row, line in tables["BatchNorm"].items()}
    assert found == {"Dice with no adaptation": ["45.00"] * 3, "tent": ["1.00"] * 3, "edcp": ["4.00", "10.00", "7.00"]}
    assert tables["InstanceNorm"]["edcp"]["Mean"] == "-3.00"


def test_harm_is_of_single_networks_and_single_cases(summarise):
    def unlucky(stream, number):
        """Source B loses on the first of each domain's three cases: 18 on others, and 9 on its own."""
        return (-9 if stream.own else -18) * (stream.source == "B" and number == 0)

    tables = summarise(
        ({"data": "eyes", "pool": "eyes"}, unlucky),
        ({"data": "eyes", "pool": "eyes", "training_seed": 1}, lambda stream, number: 20),
    )
    line = tables["BatchNorm"]["edcp"]
    assert (line["Worst source"], line["Worst own domain"]) == ("-6.00", "-3.00")
    assert line["Lose over 10 (%)"] == f"{100 * 2 / 36:.2f}"


def test_a_row_that_a_task_lacks_has_no_mean(summarise):
    fewer = {"data": "discs", "rows": {"source": {"method": "source"}, "edcp": {"method": "edcp"}}, "synthetic": True}
    table = summarise(({"data": "eyes"}, lambda stream, number: 2), (fewer, lambda stream, number: 4))["BatchNorm"]
    assert (table["tent"]["eyes"], table["tent"]["Mean"], table["edcp"]["Mean"]) == ("1.00", "", "3.00")
    assert "real scans (discs)." in table["edcp"]["Notes"]
