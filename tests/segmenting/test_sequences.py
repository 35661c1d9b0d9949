"""Cases whose sequences come in a file each, from a manifest to masks."""

import csv
from pathlib import Path

import nibabel
import numpy as np
import pytest
from typer.testing import CliRunner

import edcp
from edcp.cli.main import app
from edcp.datasets.build import build_manifest
from edcp.datasets.check import find_problems
from edcp.datasets.manifests.manifest import Case, read_manifest
from edcp.datasets.sources.availability import original_files
from edcp.datasets.sources.source import Source
from edcp.segmenting.run import Options, segment
from edcp.tasks import load_task
from edcp.training.from_manifest import held_out_patients

TASK = """
regions: {lesion: [1]}
network: small-unet
norm: instance
windows: {size: [32, 32]}
preprocessing: {layout: slices, channel_names: [t1, t1ce], spacing: [1, 1], axes: SRA, intensity: z-score}
"""
COLUMNS = ["T1ce,mask,T1,domain", *(f"{at}/c{at}_t1ce.nii,{at}/c{at}_seg.nii,{at}/c{at}_t1.nii,A" for at in range(5))]
SIBLINGS = ["image,mask,domain", *(f"{at}/c{at}_t1ce.nii,{at}/c{at}_seg.nii,A" for at in range(5))]


def write_cases(folder):
    """The lesion is bright in t1ce only. In t1 another square is, so that swapped channels find the wrong one."""
    for at in range(5):
        random, lesion = np.random.default_rng(at), np.zeros((20 + at, 30, 2), np.uint8)
        lesion[2 + at : 12 + at, 3:12] = 1
        lesion = np.roll(lesion, 15 * (at % 2), axis=1)
        arrays = {"t1": np.roll(lesion, 15, axis=1), "t1ce": 50.0 * lesion}
        arrays = {name: array + random.normal(0, array.max() / 9, array.shape) for name, array in arrays.items()}
        (folder / str(at)).mkdir()
        for name, array in (arrays | {"seg": lesion}).items():
            nibabel.Nifti1Image(array, np.diag([1.3, -1, 4, 1])).to_filename(folder / f"{at}/c{at}_{name}.nii")
    (folder / "task.yaml").write_text(TASK)
    (folder / "cases.csv").write_text("\n".join(COLUMNS))
    return folder


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "scans").mkdir()
    return write_cases(tmp_path / "scans")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The model file, and what `edcp train` printed."""
    folder = write_cases(tmp_path_factory.mktemp("training"))
    words = f"train {folder}/cases.csv --task {folder}/task.yaml --out {folder}/model --recipe plain --device cpu"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("edcp.process.tune_process", lambda: None)
        options = ["--steps", "60", "--batch-size", "4", "--learning-rate", "0.02"]
        return folder / "model", CliRunner().invoke(app, words.split() + options, catch_exceptions=False).output


def segmented(model, folder, **options):
    outcome = segment(model, [folder], out := folder.parent / "masks", Options(device="cpu", **options))
    return outcome, list(csv.DictReader((out / "summary.csv").read_text(encoding="utf-8-sig").splitlines()))


@pytest.mark.parametrize("references", ["", "cases.csv"])
def test_train_reports_the_dice_that_segment_gives_the_held_out_patient(trained, folder, references):
    (model, printed), cases = trained, read_manifest(folder / "cases.csv")
    outcome, rows = segmented(model, folder, references=folder / references)
    assert not outcome.problems and [row["mask"] for row in rows] == [f"{at}/c{at}_mask.nii.gz" for at in range(5)]
    [at] = [at for at, case in enumerate(cases) if case.patient in held_out_patients(cases, 0.15)]
    assert "4 of 5 cases" in printed and f"lesion {float(rows[at]['lesion_dice']):.3f}" in printed
    assert min(float(row["lesion_dice"]) for row in rows) > 0.8


def test_a_network_trained_with_instance_norm_is_ready_for_edcp(trained, folder):
    assert segmented(trained[0], folder / "0", method="edcp")[0] == (1, 0, [])


def test_a_case_with_a_sequence_missing_or_changed_is_not_passed_over(trained, folder):
    (folder / "0/c0_t1.nii").unlink()
    (folder / "1/c1_t1.nii").rename(folder / "1/c1_0000.nii")
    outcome, rows = segmented(trained[0], folder)
    assert len(rows) == 4 and f"{folder}/0/c0_t1ce.nii: its case has no file for t1 (_0000)" in outcome.problems
    (folder / "2/c2_t1ce.nii").touch()
    assert segmented(trained[0], folder)[0][:2] == (1, 3)


@pytest.mark.parametrize("lines", [COLUMNS, SIBLINGS])
def test_a_manifest_gives_channels_in_the_tasks_order(folder, lines):
    (manifest := folder / "cases.csv").write_text("\n".join(lines))
    task, source = load_task(folder / "task.yaml"), Source(path=manifest)
    build_manifest([(source, folder)], task, out := folder.parent / "manifest.csv")
    assert [file.name for file in read_manifest(out)[3].images] == ["c3_t1.nii", "c3_t1ce.nii"]
    assert set(folder.glob("*/*.nii")) < set(original_files(source, task.preprocessing.channel_names))
    (folder / "0/c0_t1.nii").unlink()
    (folder / "1/c1_t1ce.nii").write_bytes((folder / "1/c1_t1.nii").read_bytes())
    missing, doubled = find_problems(manifest, task)
    assert "c0_t1" in missing and doubled.startswith(f"{folder}/1/c1_t1ce.nii: holds the same values")


def test_a_manifest_that_lacks_a_channels_column_is_told_both_ways(folder):
    (folder / "cases.csv").write_text("t1,mask,domain\n0/c0_t1.nii,0/c0_seg.nii,A")
    with pytest.raises(edcp.InputError, match="in place of image, t1, t1ce"):
        find_problems(folder / "cases.csv", load_task(folder / "task.yaml"))


@pytest.mark.parametrize(("patients", "share", "count"), [(4, 0.5, 0), (5, 0.01, 1), (40, 0.15, 6), (40, 0, 0)])
def test_validation_holds_out_a_share_of_the_patients(patients, share, count):
    cases = [Case(f"{at}", Path(), Path(), "A", f"{at // 3}") for at in range(3 * patients)]
    assert len(held_out := held_out_patients(cases, share)) == count
    assert held_out == held_out_patients(cases[::-1], share)
