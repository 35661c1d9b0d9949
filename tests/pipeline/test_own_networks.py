"""A user's own networks as sources. The jobs run in this process; their plan shows what would rerun."""

import csv
import json
import sys
from pathlib import Path

import nibabel
import numpy as np
import pytest
import torch

import edcp
from edcp.errors import InputError
from edcp.networks.built_in import build_network
from edcp.pipeline.config import load_config, merged
from edcp.pipeline.originals import place_digest
from edcp.pipeline.plan import Plan
from edcp.pipeline.project import lay_out
from edcp.pipeline.runner import carry_out
from tests.importers.helpers import blobs, own_mask, segmented, trained_nnunet, volume
from tests.importers.test_bundle import KINDS, make
from tests.pipeline.conftest import forget_code

pytestmark = pytest.mark.filterwarnings("ignore")
OWN_NET = """
from torch import nn

class Net(nn.Sequential):
    def forward(self, images):
        return {"out": super().forward(images.view(len(images), -1).view_as(images))}

def build():
    return Net(nn.Conv3d(2, 4, 3, padding=1), nn.GroupNorm(2, 4), nn.Dropout(0.2), nn.Conv3d(4, 2, 1))
"""
PREPROCESSING = {"layout": "volume", "channel_names": ["T1", "T2"], "intensity": "z-score", "axes": "RAS"}
TASK = {"regions": {"ball whole": [3, 7], "core": [7]}, "preprocessing": PREPROCESSING, "windows": {"size": [16] * 3}}
FUNDUS = {"regions": {"disc": [1, 2], "cup": [2]}}
CHECKPOINT = {"path": "last.ckpt", "constructor": "own_net:build"}
LABELS = np.array([0, 3, 7], np.uint8)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """Two sites on other grids than any network's, with other numbers for the labels."""
    lay_out(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("edcp.pipeline.runner.tune_process", lambda: None)
    monkeypatch.setattr("edcp.process.tune_process", lambda: None)
    Path("own_net.py").write_text(OWN_NET)
    lines = ["T1,T2,mask,domain"]
    for number in range(6):
        channels, labels = blobs(10 + number, (25, 21, 14))
        Path(f"case{number}").mkdir()
        names = [f"case{number}/case_0000.nii.gz", f"case{number}/case_0001.nii.gz", f"mask{number}.nii.gz"]
        for name, array in zip(names, [*channels, LABELS[labels]], strict=True):
            nibabel.save(volume(array, (1.7, 2.4, 2.6), "PIL"), name)
        lines.append(",".join([*names, "AB"[number % 2]]))
    Path("cases.csv").write_text("\n".join(lines))
    from own_net import build

    torch.manual_seed(0)
    torch.save({"state_dict": {f"net.{name}": value for name, value in build().state_dict().items()}}, "last.ckpt")
    yield
    del sys.modules["own_net"]


def plan(data=None, described=TASK, **task):
    forget_code()
    main = {"rows": ["source", "edcp"], "show": ["dice", "gain"]}
    settings = {"task": described, "split": {"train": 1, "tune": 0, "report": 2}, "experiments": {"main": main}}
    overrides = {"preset": "custom", "precision": "float32", "data": {"own": data or {"path": "cases.csv"}}}
    return Plan(load_config(overrides | {"tasks": {"own": merged(settings, task)}}))


def run(planned, *stages):
    for out, job in planned.jobs.items():
        if not stages or job.stage in stages:
            Path(out).parent.mkdir(parents=True, exist_ok=True)
            Path("order.json").write_text(job.order)
            carry_out(Path("order.json"), 1)


def records(row, source):
    return list(csv.DictReader(Path(f"results/custom/runs/own/{row}/plain-{source}.csv").read_text().splitlines()))


def case_of(line):
    number = next(filter(str.isdigit, line["case"]))
    return Path(f"case{number}").absolute(), nibabel.load(f"mask{number}.nii.gz").get_fdata()


def changed(before, after):
    return {Path(out).relative_to("results/custom").as_posix() for out, job in after.items() if job != before[out]}


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def test_an_nnunet_gets_the_dice_of_its_own_predictor_beside_a_model_file(tmp_path):
    folder = trained_nnunet(tmp_path / "nnunet")
    before = place_digest(folder)
    other = edcp.load_model("last.ckpt", "own_net:build", task=edcp.Task(**TASK).sized(12))
    edcp.measure_source(other, [torch.randn(1, 2, 12, 12, 12)])
    edcp.save_model(other, "other.safetensors")
    networks = {"A": str(folder), "elsewhere": CHECKPOINT | {"path": "other.safetensors", "held_out": True}}
    experiments = {"main": {"show": ["dice", "gain", "harm", "efficiency", "figure4"]}}
    planned = plan(networks=networks, experiments=experiments)
    assert not planned.outputs("train", "preprocess")
    run(planned)
    assert all(Path(out).exists() for job in planned.jobs.values() for out in job.outputs)
    assert place_digest(folder) == before
    assert {line["domain"] for line in records("edcp", "A")} == {"B"}
    assert {line["domain"] for line in records("edcp", "elsewhere")} == {"A", "B"}
    line = records("source", "A")[0]
    scans, truth = case_of(line)
    theirs = own_mask(folder, scans)
    assert 0.5 < dice(theirs > 0, truth > 0) == pytest.approx(float(line["dice_ball whole"]), abs=0.003)
    assert dice(theirs == 2, truth == 7) == pytest.approx(float(line["dice_core"]), abs=0.01)


def test_a_checkpoint_takes_the_tasks_windows_and_mirrors():
    task = TASK | {"mirror": [0], "average_mirrors": True}
    run(plan(networks={"A": CHECKPOINT}, task=task), "gather", "manifest", "split", "preprocess", "imported", "stream")
    Path("task.yaml").write_text(json.dumps(task))
    stored = records("source", "A")
    # With a task of its own it is scored on the scans' grids, which are here those of the stores.
    run(plan(networks={"A": CHECKPOINT | {"task": "task.yaml"}}), "imported", "stream")
    assert [line["forward_passes"] for line in stored] == [line["forward_passes"] for line in records("source", "A")]
    assert [line["hd95_core"] for line in stored] == [line["hd95_core"] for line in records("source", "A")]
    run(plan(networks={"A": CHECKPOINT}), "imported", "stream")
    assert float(stored[0]["forward_passes"]) > float(records("source", "A")[0]["forward_passes"])


def test_a_bundle_gets_the_dice_of_edcp_segment_and_is_only_read():
    before = place_digest(folder := make(Path("bundle"), 3, 2, *KINDS["windows"][2:]))
    task = {"regions": {"ball": [3], "core": [7]}, "preprocessing": PREPROCESSING}
    planned = plan(None, task, networks={"A": {"path": "bundle", "trust": True}})
    run(planned, "gather", "manifest", "split", "imported", "stream")
    assert place_digest(folder) == before
    line = records("source", "A")[0]
    scans, truth = case_of(line)
    found = segmented(folder, scans, Path("masks"), "--trust")
    assert 0 < dice(found == 1, truth == 3) == pytest.approx(float(line["dice_ball"]), abs=1e-5)


def test_a_program_is_streamed_by_the_methods_that_need_no_layers():
    torch.jit.script(torch.nn.Conv3d(2, 2, 1)).save("model.ts")
    run(plan(networks={"A": {"path": "model.ts", "trust": True}}, experiments={"main": {"rows": ["source", "views"]}}))
    assert len(records("views", "A")) == 2


def test_a_model_file_for_pictures_keeps_its_own_size_and_its_crop_by_the_labels():
    own = edcp.Task(**FUNDUS, network="small-unet").preprocessed(size=(24, 24), crop="labels")
    edcp.save_model(build_network(own), "eyes.safetensors", own)
    data = {"layout": "vptta", "phantoms": {"count": 3, "size": [48, 48]}, "domains": ["A", "B"]}
    task = {"networks": {"A": "eyes.safetensors"}, "experiments": {"main": {"rows": ["source"], "show": ["figure4"]}}}
    with pytest.raises(InputError, match="crop: labels"):
        run(plan(data, FUNDUS, **task))
    run(plan(data, FUNDUS | {"preprocessing": {"crop": "labels"}}, **task))
    assert "centred by the labels" in Path("results/custom/scans/report.html").read_text()


def test_an_own_architecture_is_trained_the_same_every_time_and_adapted():
    planned = plan(constructor="own_net:build", training={"steps": 3}, experiments={"main": {"sources": ["A"]}})
    run(planned, "gather", "manifest", "split", "preprocess", "train", "imported", "stream")
    assert {line["domain"] for line in records("edcp", "A")} == {"A", "B"}
    (trained,), (imported,) = planned.outputs("train"), planned.outputs("imported")
    first = Path(trained).read_bytes()
    run(planned, "train")
    assert Path(trained).read_bytes() == first
    assert edcp.load_model(imported, "own_net:build").source_statistics
    with pytest.raises(InputError, match="trust"):
        edcp.load_model(imported)


@pytest.mark.parametrize(
    ("change", "cause"),
    [(("(4, 2, 1)", "(4, 3, 1)"), "gives 3 channels"), (("1))", "1), nn.Sigmoid())"), "probabilities")],
)
def test_an_architecture_that_does_not_fit_is_refused_before_training(change, cause):
    name = f"unfit_{cause[0]}"
    Path(f"{name}.py").write_text(OWN_NET.replace(*change))
    with pytest.raises(InputError, match=cause):
        run(plan(constructor=f"{name}:build"), "gather", "manifest", "preprocess", "train")


def test_a_changed_network_reruns_its_own_jobs_alone():
    for name in ("plans.json", "fold_0/checkpoint_final.pth", "fold_0/checkpoint_best.pth", "fold_0/log.txt"):
        (Path("nnunet") / name).parent.mkdir(parents=True, exist_ok=True)
        (Path("nnunet") / name).write_text(name)
    networks = {"A": "nnunet/fold_0", "B": CHECKPOINT}
    a, b = (f"models/own/imported/plain/{name}.safetensors" for name in "AB")
    effects = {
        "nnunet/fold_0/log.txt": set(),
        "nnunet/fold_0/checkpoint_best.pth": set(),
        "nnunet/fold_0/checkpoint_final.pth": {a},
        "nnunet/plans.json": {a},
        "last.ckpt": {b},
        "own_net.py": {b, "runs/own/source/plain-B.csv", "runs/own/edcp/plain-B.csv"},
    }
    for name, expected in effects.items():
        before = plan(networks=networks).jobs
        with Path(name).open("a") as file:
            file.write("\nEDITED = True\n")
        assert changed(before, plan(networks=networks).jobs) == expected


@pytest.mark.parametrize(("held_out", "published", "own"), [(False, False, 0), (True, False, 1), (True, True, 0)])
def test_a_networks_own_domain_is_streamed_only_if_it_is_held_out(held_out, published, own):
    (benchmark,) = plan(networks={"A": CHECKPOINT | {"held_out": held_out}}, split={"published": published}).benchmarks
    assert {stream.domains for stream in benchmark.streams()["source"]} == {("B",), *[("A",)] * own}


@pytest.mark.parametrize(
    ("task", "cause"),
    [
        ({"networks": {"a": CHECKPOINT}}, "one of A, B"),
        ({"networks": {"A": "gone.ckpt"}}, "no such file"),
        ({"networks": {"A": "results/custom/mine.ckpt"}}, "keep your files out"),
        ({"networks": {"A": CHECKPOINT}, "experiments": {"main": {"sources": ["B"]}}}, "'B' is not among"),
        ({"networks": {"A": CHECKPOINT}, "constructor": "own_net:build"}, "exclude each other"),
        ({"networks": {"A": CHECKPOINT | {"task": TASK | {"regions": {"core": [1], "rim": [2]}}}}}, "core, rim"),
        (
            {
                "networks": {
                    "A": CHECKPOINT | {"task": merged(TASK, {"preprocessing": {"channel_names": ["T2", "T1"]}})}
                }
            },
            "in this order",
        ),
        ({"networks": {"A": "last.ckpt"}}, "a key beside"),
    ],
)
def test_a_network_that_cannot_be_used_is_refused(task, cause):
    with pytest.raises(InputError, match=cause):
        run(plan(**task), "gather", "manifest", "imported")
