import itertools

import pytest

from edcp.evaluation.experiments import Benchmark
from edcp.evaluation.settings import Row, Stream
from edcp.tasks import TASKS

ROWS = {name: {"method": name} for name in ("source", "tent", "edcp")}


def benchmark(domains="ABCD", defined=ROWS, others=None, **experiment):
    experiments = {"main": {"rows": list(defined), **experiment}, **(others or {})}
    return Benchmark(
        name="eyes", task=TASKS["fundus"], domains=tuple(domains), absent=("E",), rows=defined, experiments=experiments
    )


def orders(benchmark, row="edcp"):
    return [(stream.source, "".join(stream.domains), stream.seed) for stream in benchmark.streams()[row]]


def test_each_source_meets_the_others_in_the_papers_order():
    assert orders(benchmark("ABC")) == [("A", "BC", 0), ("B", "AC", 0), ("C", "AB", 0)]


def test_seeds_are_crossed_with_orders_and_a_named_order_drops_the_source_and_absent_sites():
    found = orders(benchmark(sources=["B"], orders=["paper", list("EDCBA")], seeds=[1, 2]))
    assert found == [("B", "ACD", 1), ("B", "ACD", 2), ("B", "DCA", 1), ("B", "DCA", 2)]


def test_paired_runs_each_have_their_own_seed_and_order_and_slow_rows_run_the_first():
    paired = benchmark(orders=["paper", {"random": 2}, "own"], seeds=[5, 6, 7], paired=True, once=["tent"])
    for source in "ABCD":
        runs = [(order, seed) for start, order, seed in orders(paired) if start == source and order != source]
        assert len({order for order, _ in runs}) == 3
        assert [seed for _, seed in runs] == [5, 6, 7]
    assert orders(paired, "tent")[:3] == [("A", "BCD", 5), ("A", "A", 5), ("B", "ACD", 5)]


@pytest.mark.parametrize("order", ["all", {"random": 6}, {"random": 20}])
def test_all_orders_are_the_permutations(order):
    found = [order for _, order, _ in orders(benchmark(sources=["A"], orders=[order]))]
    assert sorted(found) == ["".join(order) for order in itertools.permutations("BCD")]


def test_two_domains_can_be_paired_though_they_have_one_order():
    found = orders(benchmark("AB", sources=["A"], orders=[{"random": 2}], seeds=[0, 1], paired=True))
    assert found == [("A", "B", 0), ("A", "B", 1)]


def test_experiments_share_their_streams():
    assert benchmark(others={"again": {"rows": ["source", "edcp"]}}).streams() == benchmark().streams()


def test_sweeps_use_only_tuning_cases_on_each_recipe():
    rows = ROWS | {"tent": {"method": "tent", "sweep": {"learning_rate": [0.1, 0.01]}}}
    sweeps = benchmark("AB", rows, recipes=["plain", "strong"]).sweeps()
    assert list(sweeps) == ["tent"]
    assert {stream.split for stream in sweeps["tent"]} == {"tune"}
    assert [stream.recipe + stream.source for stream in sweeps["tent"]] == ["plainA", "plainB", "strongA", "strongB"]


UNEQUAL = {
    "tent": {"method": "tent", "sweep": {"learning_rate": [1, 2]}},
    "edcp": {"method": "edcp", "sweep": {"rate": [1, 2], "bank_size": [1, 2]}},
}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"defined": ROWS | UNEQUAL}, "same number of settings"),
        ({"rows": ["source", "tnet"]}, "'tnet'"),
        ({"rows": ["edcp"]}, "needs a row with the method `source`"),
        ({"orders": [["A", "Z"]]}, "'Z'"),
        ({"orders": [["A"]]}, "no other domain"),
        ({"sources": ["E"]}, "no source that is present"),
        ({"seeds": [1, 1]}, "twice"),
        ({"seeds": [1, 2], "paired": True}, "a seed for each order"),
        ({"domains": "ABCDFGHIJ", "orders": ["all"]}, "over 720"),
        ({"once": ["sar"]}, "'sar'"),
        ({"seed": 1}, "seed"),
    ],
)
def test_mistakes_are_refused_by_name(settings, cause):
    with pytest.raises(ValueError, match=cause):
        benchmark(**settings)


def test_a_row_knows_its_methods_options():
    with pytest.raises(ValueError, match="no option 'treshold'"):
        Row(method="edcp", options={"treshold": 1})


def test_stream_names_are_safe_and_distinct():
    names = {Stream(source=source, domains=("x",)).name for source in ("../a b", "../a/b", "$(a b)")}
    assert len(names) == 3
    assert all(name.replace("-", "").isalnum() for name in names)
