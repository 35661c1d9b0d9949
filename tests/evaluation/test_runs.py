import csv
import hashlib
import json

import numpy as np
import pandas as pd
import pytest

from edcp.adaptation.network import Network
from edcp.datasets.manifests.splits import write_split
from edcp.datasets.manifests.store import CaseStore
from edcp.errors import InputError
from edcp.evaluation import feed, journal
from edcp.evaluation.cost import measure
from edcp.evaluation.experiments import Benchmark
from edcp.evaluation.runs import run_streams, run_sweep
from edcp.evaluation.settings import Row, Stream
from edcp.inference import streaming
from edcp.report.build import write_report
from edcp.report.files import Results
from edcp.report.scans import write_scan_report
from edcp.tasks import TASKS

SOURCE = Row(method="source")
LEARNER = Row(method="edcp", options={"rate": 0.3, "gate": False})
STREAM = Stream(source="A", domains=("B", "C"))
STREAMS = [STREAM, Stream(source="A", domains=("C", "B"), seed=1), Stream(source="B", domains=("A",), rounds=2)]


def read(path):
    with path.open(newline="") as file:
        return [record | {"seconds": None} for record in csv.DictReader(file)]


def recorded(row, streams, inputs, out, **settings):
    run_streams("row", row, streams, inputs, out, **settings)
    return read(out)


@pytest.mark.parametrize(("layout", "unit"), [("picture", "px"), ("slices", "mm"), ("volume", "mm")])
def test_a_record_has_each_cases_dice_and_its_origin(make_inputs, tmp_path, layout, unit):
    _, inputs = make_inputs(layout)
    records = recorded(SOURCE, [STREAM], inputs, tmp_path / "run.csv")
    assert [record["case"] for record in records] == ["B-3", "B-4", "B-5", "C-3", "C-4", "C-5"]
    for record in records:
        with CaseStore(inputs.stores[record["domain"]]) as store:
            predicted, truth = store.images(record["case"])[:, 0] > 0.8, store.labels(record["case"]) == 2
        expected = 2 * (predicted & truth).sum() / (predicted.sum() + truth.sum())
        assert float(record["dice_inner"]) == pytest.approx(expected, abs=1e-6)
        assert (record["unit"], record["trained"], record["precision"]) == (unit, "0", "float32")
        assert hashlib.sha256(inputs.models["plain"]["A"].read_bytes()).hexdigest().startswith(record["checkpoint"])


def test_slices_scored_apart_are_cases_and_an_empty_prediction_is_penalised(make_inputs, tmp_path):
    _, inputs = make_inputs("slices", score_per_slice=True)
    records = recorded(Row(method="background"), [STREAM], inputs, tmp_path / "run.csv")
    assert [record["case"] for record in records[3:5]] == ["B-3#3", "B-4#0"]
    assert {(record["dice_outer"], record["penalties"]) for record in records} == {("0.0", "2")}
    assert float(records[0]["hd95_outer"]) == pytest.approx(np.hypot(32, 32))


def test_mixed_rounds_repeat_one_shuffle_of_every_case(make_inputs, tmp_path):
    stream = Stream(source="A", domains=("B", "C"), mixed=True, rounds=2)
    records = recorded(SOURCE, [stream], make_inputs()[1], tmp_path / "run.csv")
    cases = [record["case"] for record in records]
    assert cases[:6] == cases[6:] != sorted(cases[:6]) == ["B-3", "B-4", "B-5", "C-3", "C-4", "C-5"]
    assert [record["round"] for record in records] == ["1"] * 6 + ["2"] * 6


def test_streams_that_share_an_adapter_equal_streams_alone(make_inputs, tmp_path):
    _, inputs = make_inputs()
    alone = [record for stream in STREAMS for record in recorded(LEARNER, [stream], inputs, tmp_path / "one.csv")]
    assert recorded(LEARNER, STREAMS, inputs, tmp_path / "all.csv") == alone


def test_training_cases_are_never_streamed_as_unseen(make_inputs, tmp_path):
    _, inputs = make_inputs()
    write_split({"train": ["A-0"], "tune": [], "report": ["A-0"]}, inputs.splits["A"])
    with pytest.raises(InputError, match="did not train on"):
        run_streams("row", SOURCE, [Stream(source="A", domains=("A",))], inputs, tmp_path / "run.csv")
    with pytest.raises(InputError, match="no 'tune' cases"):
        run_streams("row", SOURCE, [Stream(source="B", domains=("A",), split="tune")], inputs, tmp_path / "run.csv")


class Killed(BaseException):
    pass


class Fuse:
    """Counts predictions, and kills the job at one of them. A checkpoint falls due after every `period`."""

    def __init__(self, monkeypatch, period=1):
        self.count, self.limit, self.predict = 0, None, streaming.predict
        monkeypatch.setattr(streaming, "predict", self)
        monkeypatch.setattr(journal.Journal, "due", property(lambda _: self.count % period == 0))

    def __call__(self, *arguments):
        if self.count == self.limit:
            raise Killed
        self.count += 1
        return self.predict(*arguments)

    def kill(self, limit, *arguments, **settings):
        self.count, self.limit = 0, limit
        with pytest.raises(Killed):
            recorded(*arguments, **settings)
        self.count, self.limit = 0, None


@pytest.mark.parametrize("limit", [0, 1, 5, 6, 7, 12, 17])
def test_a_killed_job_goes_on_to_the_same_record(make_inputs, tmp_path, monkeypatch, limit):
    job = LEARNER, STREAMS, make_inputs()[1], tmp_path / "runs/run.csv"
    unbroken = recorded(*job[:3], tmp_path / "unbroken.csv")
    fuse = Fuse(monkeypatch)
    fuse.kill(limit, *job)
    assert not job[-1].exists()
    with (tmp_path / "runs/.resume.run.csv.rows").open("a") as rows:
        rows.write("1,half a ro")
    assert recorded(*job) == unbroken
    assert fuse.count == 18 - limit
    assert [path.name for path in (tmp_path / "runs").iterdir()] == ["run.csv"]


@pytest.mark.parametrize("change", ["code", "options", "split", "store", "model", "cut rows", "cut state"])
def test_a_checkpoint_of_anything_else_is_not_used(make_inputs, tmp_path, monkeypatch, change):
    (_, inputs), out, fuse = make_inputs(), tmp_path / "run.csv", Fuse(monkeypatch)
    fuse.kill(4, LEARNER, [STREAM], inputs, out)
    if change == "split":
        write_split({"train": [], "tune": [], "report": ["B-0", "B-1", "B-2"]}, inputs.splits["B"])
    if change == "store":
        inputs.stores["B"].touch()
    if change == "model":
        inputs.models["plain"]["A"].write_bytes(inputs.models["plain"]["B"].read_bytes())
    if change.startswith("cut"):
        path = tmp_path / f".resume.run.csv.{change[4:]}"
        path.write_bytes(path.read_bytes()[:-20])
    row = Row(method="edcp") if change == "options" else LEARNER
    assert len(recorded(row, [STREAM], inputs, out, code="edited" * (change == "code"))) == fuse.count == 6


def test_a_checkpoint_never_vouches_for_another_jobs_rows(make_inputs, tmp_path, monkeypatch):
    job = LEARNER, [STREAM], make_inputs()[1], tmp_path / "run.csv"
    unbroken = recorded(*job)
    Fuse(monkeypatch).kill(1, *job)
    Fuse(monkeypatch, period=100).kill(0, SOURCE, *job[1:])
    assert not (tmp_path / ".resume.run.csv.state").exists()
    assert recorded(*job) == unbroken


def test_a_swept_row_streams_with_its_best_tuning_setting(make_inputs, tmp_path):
    (_, inputs), sweep = make_inputs(), tmp_path / "sweep.csv"
    row = Row(method="norm", sweep={"share": (1.0, 0.0, 0.9)})
    run_sweep("norm", row, [Stream(source="A", domains=("B",), split="tune")], inputs, sweep)
    assert [record["case"] for record in read(sweep)] == ["B-1", "B-2"] * 3
    dice = np.reshape([[float(each["dice_outer"]), float(each["dice_inner"])] for each in read(sweep)], (3, 4))
    records = recorded(row, [STREAM], inputs, tmp_path / "run.csv", sweep=sweep)
    assert json.loads(records[0]["options"])["share"] == row.sweep["share"][dice.mean(axis=1).argmax()]
    with pytest.raises(InputError, match="no tuning run"):
        recorded(Row(method="norm", sweep={"share": (0.5,)}), [STREAM], inputs, tmp_path / "run.csv", sweep=sweep)


def test_cost_leaves_out_the_warm_up(make_inputs, tmp_path):
    measure("tent", Row(method="tent"), STREAM, make_inputs()[1], tmp_path / "cost.json")
    cost = json.loads((tmp_path / "cost.json").read_text())
    assert (cost["cases"], cost["forward_passes"], cost["backward_passes"], cost["parameters"]) == (6, 1, 1, 4)
    assert 50 < cost["peak_mb"] < 50_000


@pytest.mark.parametrize("layout", ["picture", "slices", "volume"])
def test_only_the_report_apart_shows_scans(make_inputs, tmp_path, layout):
    task, inputs = make_inputs(layout, domains=("=A", "<b>$B"))
    experiments = {"main": {"rows": ["source"], "show": ["dice", "figure4"]}}
    benchmark = Benchmark(
        name="own", task=task, domains=("=A", "<b>$B"), rows={"source": SOURCE}, experiments=experiments
    )
    assert recorded(SOURCE, [Stream(source="<b>$B", domains=("=A",))], inputs, tmp_path / "x")[0]["domain"] == "'=A"
    run_streams("source", SOURCE, benchmark.streams()["source"], inputs, tmp_path / "run.csv")
    write_report([benchmark], {"own": Results(runs=[tmp_path / "run.csv"])}, tmp_path / "report")
    write_scan_report([benchmark], {"own": inputs}, {}, tmp_path / "report/report.html", tmp_path / "scans")
    assert "<img" not in (tmp_path / "report/report.html").read_text()
    assert (tmp_path / "scans/report.html").read_text().count("<img") == 1
    assert (tmp_path / "scans/figure4.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.filterwarnings("ignore:the method gave NaN")
def test_the_tables_say_whose_steps_were_dropped(make_inputs, tmp_path, monkeypatch):
    (task, inputs), rows = make_inputs(), {"source": SOURCE, "tent": Row(method="tent")}
    experiments = {"main": {"rows": list(rows), "sources": ["A"], "show": ["dice"]}}
    benchmark = Benchmark(name="own", task=task, domains=("A", "B", "C"), rows=rows, experiments=experiments)
    gradient = Network.gradient
    monkeypatch.setattr(Network, "gradient", lambda self, loss, weights: gradient(self, loss * np.nan, weights))
    for name, streams in benchmark.streams().items():
        run_streams(name, rows[name], streams, inputs, tmp_path / f"{name}.csv")
    older = pd.read_csv(tmp_path / "source.csv", dtype=str, keep_default_na=False).drop(columns="step_dropped")
    older.to_csv(tmp_path / "source.csv", index=False)
    write_report([benchmark], {"own": Results(runs=[tmp_path / f"{name}.csv" for name in rows])}, tmp_path / "report")
    for table in ("own/main-dice", "summary/overview"):
        assert "were dropped: tent on 6 of 6 cases." in (tmp_path / f"report/tables/{table}.tex").read_text()


def test_the_loop_keeps_order_reads_little_ahead_and_skips_what_it_cannot_use(make_inputs):
    with feed.Feed([STREAM], make_inputs()[1]) as cases:
        adapter, sample = cases.adapter(STREAM, "source", {}), cases.load(cases.visits(STREAM)[0])
    loaded, skipped = [], []

    def load(number):
        loaded.append(number)
        if number == 3:
            raise InputError("unreadable")
        return sample._replace(patient=number, images=sample.images * (np.nan if number == 5 else 1))

    def results(**settings):
        return streaming.stream(adapter, range(30), load, lambda each, _: each.patient, TASKS["fundus"], **settings)

    numbers = results(skip=lambda number, _: skipped.append(number))
    assert next(numbers) == 0
    assert len(loaded) <= 2 * streaming.DEPTH + 1
    assert list(numbers) == [1, 2, 4, *range(6, 30)]
    assert skipped == [3, 5]
    with pytest.raises(InputError, match="3: unreadable"):
        list(results())
