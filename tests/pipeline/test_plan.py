"""The graph that a configuration gives, without running it."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pytest

from edcp.adaptation.catalogue import method_names
from edcp.datasets.gather import gather
from edcp.datasets.sources import Phantoms, Source
from edcp.errors import InputError
from edcp.evaluation.experiments import PAPER_VIEWS
from edcp.pipeline.code import reachable
from edcp.pipeline.config import load_config
from edcp.pipeline.graph import file_name
from edcp.pipeline.originals import place_digest
from edcp.pipeline.plan import Plan
from edcp.pipeline.project import lay_out
from edcp.pipeline.stages import STAGES


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    lay_out(tmp_path)
    monkeypatch.chdir(tmp_path)


def plan(preset, **overrides):
    return Plan(load_config({"preset": preset, **overrides}))


def place(layout, folder, size, **options):
    gather(Source(layout=layout, phantoms=Phantoms(count=1, size=size), **options), Path("data/originals", folder))


def test_the_demo_has_every_method_on_every_task_and_every_exhibit_of_the_paper():
    demo = plan("demo")
    assert list(demo.tasks) == ["fundus", "brats", "heart"]
    for benchmark in demo.benchmarks:
        assert {benchmark.rows[row].method for row in benchmark.streams()} == set(method_names())
    shown = {view for benchmark in demo.benchmarks for each in benchmark.experiments.values() for view in each.show}
    assert shown >= set(PAPER_VIEWS)


def test_paper_plans_everything_before_its_data_is_there():
    paper = plan("paper")
    assert Counter(job.stage for job in paper.jobs.values())["train"] == 5 + 5 + 4 + 4 + 2
    assert {each.name for each in paper.benchmarks if each.as_published} == {"fundus", "brats-published", "heart"}
    assert {each.name for each in paper.benchmarks if each.leaking} == {"brats-published"}


def test_published_figures_stand_only_beside_the_published_protocol():
    tasks = {"fundus": {"task": {"preprocessing": {"size": [64, 64]}}}, "brats-published": {"split": {"max_report": 5}}}
    changed = plan("paper", tasks=tasks, data={"heart": {"path": None, "phantoms": {}}})
    assert not [each.name for each in changed.benchmarks if each.as_published]


@pytest.mark.parametrize(("second", "leaking"), [("ann", True), ("bob", False)])
def test_streaming_a_patient_that_was_trained_on_is_called_a_leak(second, leaking):
    Path("cases.csv").write_text(f"image,mask,domain,patient\n1.png,a.png,A,ann\n2.png,b.png,B,{second}\n")
    data = {"fundus": {"layout": "manifest", "path": "cases.csv", "phantoms": None}}
    assert plan("tiny", data=data, split={"published": True}).benchmarks[0].leaking == leaking


def test_small_leaves_out_what_is_absent_and_says_so(capsys):
    with pytest.raises(InputError, match="none of the data"):
        plan("small")
    place("vptta", "fundus", (48, 48), domains=("A", "B", "E"))
    small = plan("small")
    assert [(each.name, each.domains, each.absent) for each in small.benchmarks] == [("fundus", (*"ABE",), (*"CD",))]
    assert json.loads(small.jobs[str(small.report)].order)["arguments"]["left_out"] == ["brats", "brats-3d"]
    assert "brats is left out" in capsys.readouterr().err


@pytest.mark.parametrize("preset", ["demo", "riga", "tiny"])
def test_a_preset_writes_only_its_own_folders_and_names_no_machine(preset):
    jobs = plan(preset).jobs
    assert all(output.startswith((f"data/{preset}/", f"results/{preset}/")) for output in jobs)
    assert all(set(job.inputs) <= set(jobs) and '"/' not in job.order for job in jobs.values())


def test_training_seeds_share_the_data_and_nothing_else():
    first, both = plan("tiny", training_seeds=[1]), plan("tiny", training_seeds=[1, 2])
    assert both.outputs("preprocess", "split") == plan("tiny").outputs("preprocess", "split")
    seeds = {out: json.loads(both.jobs[out].order)["arguments"]["training"]["seed"] for out in both.outputs("train")}
    assert seeds == {f"results/tiny/models/fundus.seed{seed}/plain/A.safetensors": seed for seed in (1, 2)}
    assert len(both.outputs("stream")) == 2 * len(first.outputs("stream"))
    assert {job.stage for out, job in first.jobs.items() if job != both.jobs[out]} == {"report", "scans"}


def test_tuning_streams_no_reporting_case_and_keeps_the_models_and_the_reported_runs():
    reporting, tuning = plan("tiny"), plan("tiny", tuning=True)
    assert all(tuning.jobs[out] == reporting.jobs[out] for out in reporting.outputs("train"))
    assert not set(tuning.outputs("stream", "measure")) & set(reporting.jobs)
    for planned, other in ((tuning, "report"), (reporting, "tune")):
        assert not any(f'"split":"{other}"' in job.order for job in planned.jobs.values())


def test_two_tasks_cannot_share_a_column_of_the_summary():
    with pytest.raises(InputError, match="main of fundus and main of again"):
        plan("tiny", tasks={"again": {"variant_of": "fundus"}}, experiments={"main": {"show": ["summary"]}})


def test_released_networks_stand_in_for_training():
    released = plan("tiny", split={"published": True}, tasks={"fundus": {"released_networks": True}})
    assert released.outputs("train", "released") == ["results/tiny/models/fundus/A.safetensors"]


@pytest.mark.parametrize(("size", "jobs"), [("stream", 8), ("model", 4), ("row", 2)])
def test_streams_are_grouped_into_jobs(size, jobs):
    experiments = {"main": {"sources": ["A", "B"], "seeds": [0, 1]}}
    assert len(plan("tiny", one_job_per=size, experiments=experiments).outputs("stream")) == jobs


@pytest.mark.parametrize(("change", "named"), [({"rows": ["source", "edpc"]}, "edpc"), ({"sources": ["Z"]}, "'Z'")])
def test_a_mistyped_row_or_domain_is_named(change, named):
    with pytest.raises(InputError, match=named):
        plan("tiny", experiments={"main": change})


def test_originals_may_not_lie_among_the_outputs():
    with pytest.raises(InputError, match="keep your files out of data/small"):
        plan("small", data={"fundus": {"path": "data/small/raw/fundus"}})


def test_a_case_added_to_the_user_s_folder_changes_the_plan():
    place("brats", "brats", (24, 24, 8))
    before = plan("small").jobs
    case = next(Path("data/originals/brats").rglob("*_seg.nii*")).parent
    added = shutil.copytree(case, case.with_name(case.name + "9"))
    for file in added.iterdir():
        file.rename(added / file.name.replace(case.name, added.name))
    after = plan("small").jobs
    assert {job.stage for output, job in after.items() if job != before[output]} == {"gather", "manifest"}


def test_a_copy_of_a_folder_has_its_digest_and_a_renamed_file_has_not():
    copy = shutil.copytree("config", Path("copy"))
    assert place_digest(copy) == place_digest(Path("config"))
    (copy / "common.yaml").rename(copy / "other.yaml")
    assert place_digest(copy) != place_digest(Path("config"))


@pytest.mark.parametrize("stage", STAGES)
def test_no_stage_imports_a_method_or_a_command(stage):
    """Or one edit would rerun everything. A job's own method is added to its digest by name."""
    modules = reachable(f"edcp.pipeline.jobs.{stage}")
    assert not [name for name in modules if name.startswith(("edcp.methods", "edcp.cli"))]


def test_training_depends_on_its_libraries_and_on_nothing_downstream():
    modules = reachable("edcp.pipeline.jobs.train")
    assert {"torch", "edcp.networks.resunet"} <= modules
    assert not [name for name in modules if name.startswith(("edcp.adaptation", "edcp.evaluation", "edcp.report"))]


def test_file_names_are_safe_and_distinct():
    names = [file_name(name) for name in ("a_b", "a b", "a'b", "aéb")]
    assert names[0] == "a_b"
    assert len(set(names)) == 4
    assert all(name.startswith("a_b") for name in names)
