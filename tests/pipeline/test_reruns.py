"""What a change reruns, by dry runs of the real workflow after one real run."""

import json
import os
import shutil
import sys

import pytest

SHOWN = {"report", "scans"}
EDCP = {"stream/fundus/edcp/plain-A", "measure/fundus/edcp"}
SOURCE = {"stream/fundus/source/plain-A", "measure/fundus/source"}
TRAINED = {"train/fundus/plain/A"} | EDCP | SOURCE | SHOWN


def test_a_run_leaves_tables_metrics_and_a_log_for_each_job(reference):
    results = reference / "results/tiny"
    assert "EDCP" in (results / "report/tables/fundus/table1.md").read_text()
    assert json.loads((results / "report/metrics.json").read_text())
    assert (results / "scans/figure4.png").stat().st_size
    assert {str(log.relative_to(results / "logs").with_suffix("")) for log in results.rglob("*.log")} > TRAINED
    assert not list(results.rglob(".*"))


def test_cost_is_measured_with_no_other_job_running(reference):
    assert reference.beside("results/tiny/runs/fundus/edcp.cost.json") == set()
    assert reference.beside("results/tiny/runs/fundus/source.cost.json") == set()
    assert reference.beside("results/tiny/runs/fundus/edcp/plain-A.csv")


def test_what_no_job_reads_reruns_nothing(finished):
    """Fresh timestamps in the worst order, an unused row, method and network, another command, a tool's pin."""
    for folder in ("results", "data"):
        for path in (finished / folder).rglob("*"):
            os.utime(path)
    finished.configure(rows={"tent": {"options": {"learning_rate": 1.0}}})
    finished.edit("edcp/methods/tent.py")
    finished.edit("edcp/cli/init.py")
    finished.edit("edcp/networks/unet3d.py")
    pins = finished / "constraints.txt"
    pins.write_text(pins.read_text().replace("\nruff==", "\nruff==1!"))
    assert finished.pending() == set()


def test_a_method_s_option_reruns_that_row_alone(finished):
    assert finished.configure(rows={"edcp": {"options": {"rate": 0.1}}}).pending() == EDCP | SHOWN


def test_editing_a_method_reruns_that_method_alone(finished):
    finished.edit("edcp/methods/edcp.py")
    assert finished.pending() == EDCP | SHOWN


def test_a_training_setting_retrains_and_prepares_nothing(finished):
    assert finished.configure(training={"steps": 5}).pending() == TRAINED


def test_a_cap_on_streams_does_not_retrain(finished):
    splits = {"split/fundus/B"}
    assert finished.configure(split={"max_report": 1}).pending() == splits | EDCP | SOURCE | SHOWN


def test_a_changed_original_is_noticed_even_with_its_old_timestamp(finished):
    image = min((finished / "data/originals").rglob("*.png"))
    before = image.stat()
    image.write_bytes(image.read_bytes()[::-1])
    os.utime(image, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert finished.pending() > TRAINED | {"manifest/fundus", "preprocess/fundus/A"}


@pytest.mark.parametrize("damage", [os.unlink, lambda record: os.truncate(record, 20)], ids=["missing", "cut short"])
def test_an_output_without_its_record_is_not_current(finished, damage):
    records = (finished / ".snakemake/metadata").iterdir()
    damage(next(record for record in records if json.loads(record.read_text())["rule"] == "train"))
    assert finished.pending() == TRAINED


def test_planning_beside_a_live_run_touches_none_of_its_inputs(finished):
    """As each job on a cluster does. Snakemake fails a job whose input is newer than its output."""
    clock = finished / ".snakemake/clocks/tiny"
    before = clock.stat().st_mtime_ns
    holding = "from edcp.pipeline.locks import hold_preset; hold_preset('tiny'); import os; os.system('snakemake -n')"
    assert "Nothing to be done" in finished.run(sys.executable, "-c", holding)
    assert clock.stat().st_mtime_ns == before


def test_processed_data_alone_is_enough_for_the_later_stages(finished):
    for folder in ("data/originals", "data/tiny/raw", "results", ".snakemake"):
        shutil.rmtree(finished / folder)
    output = finished.snakemake("--dry-run", "--allowed-rules", "all", "train", "stream", "measure", "report", "scans")
    assert finished.jobs(output) == TRAINED
    assert "is not here" in output


def test_git_add_reaches_no_scan_and_no_result(finished):
    for name in ("eye.JPG", "scans/brain.nii.gz", "report.html", "model.safetensors"):
        (finished / name).parent.mkdir(exist_ok=True)
        (finished / name).write_bytes(b"scan")
    finished.commit()
    tops = {name.split("/")[0] for name in finished.run("git", "ls-files").splitlines()}
    laid_out = "Snakefile config constraints.txt docs dvc.yaml profiles workflow .dvc .dvcignore .gitignore"
    assert tops == {"edcp", *laid_out.split()}


def test_a_missing_set_stops_the_run_before_any_work_and_says_where_it_goes(fresh):
    fresh.configure(data={"heart": {"layout": "mmwhs", "path": "hearts"}}, tasks={"heart": {}})
    output = fresh.snakemake(fails=True)
    assert "zmiclab.github.io" in output
    assert "Put it at hearts" in output
    assert not (fresh / "data").exists()
