"""Whole runs as users make them."""

import csv
import json
import re
from pathlib import Path

import nibabel
import numpy as np
import pytest
import torch
from PIL import Image

from edcp.adaptation.catalogue import method_names
from edcp.networks.loading import load_model
from edcp.networks.resunet import ResUNet34
from edcp.pipeline.project import TEMPLATE

pytestmark = pytest.mark.slow


def test_the_demo_makes_everything_and_says_that_it_is_synthetic(fresh):
    fresh.configure(preset="demo").snakemake()
    report = fresh / "results/demo/report"
    assert {path.stem for path in report.rglob("table?.tex")} == {f"table{number}" for number in range(1, 6)}
    assert all("synthetic" in path.read_text().lower() for path in report.rglob("*.md"))
    assert (fresh / "results/demo/scans/figure4.png").exists()
    for task in json.loads((report / "metrics.json").read_text()).values():
        assert set(method_names()) <= set(task["dice"])
        assert task["dice"]["source"] > task["dice"]["background"]


@pytest.mark.parametrize("preset", ["paper", "riga"])
def test_a_full_size_preset_plans_in_a_dry_run(fresh, preset):
    jobs = fresh.configure(preset=preset).pending()
    assert {job.split("/")[0] for job in jobs} >= {"gather", "train", "stream", "measure", "report", "scans"}


def write_own_data(folder, shape):
    """Bright blobs from two sites whose names need quoting."""
    folder.mkdir()
    generator = np.random.default_rng(0)
    lines = [("image", "mask", "domain")]
    for number in range(12):
        mask = np.zeros(shape, np.uint8)
        mask[(slice(3 + number // 2, 14),) * len(shape)] = 7
        image = (mask * 20 + generator.integers(0, 100, shape)).astype(np.uint8)
        names = [f"{kind} {number}.{'png' if len(shape) == 2 else 'nii.gz'}" for kind in ("scan", "mask")]
        for name, array in zip(names, (image, mask), strict=True):
            if len(shape) == 2:
                Image.fromarray(array).save(folder / name)
            else:
                nibabel.save(nibabel.Nifti1Image(array, np.eye(4)), folder / name)
        lines.append((*names, ["St Mary's $(ward)", "Zürich, 50%"][number % 2]))
    with (folder / "cases.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(lines)
    return str(folder / "cases.csv")


def test_a_manifest_and_a_few_lines_give_new_2d_and_3d_tasks_the_pipeline(fresh, tmp_path):
    flat = {"regions": {"spot": [7]}, "preprocessing": {"channels": 1, "size": [32, 32]}}
    deep = flat | {"network": "unet3d", "preprocessing": {"layout": "volume", "channels": 1, "size": [32, 32, 32]}}
    fresh.configure(
        preset="custom",
        one_job_per="row",
        data={
            name: {"path": write_own_data(tmp_path / name, (20,) * axes)} for name, axes in [("flat", 2), ("deep", 3)]
        },
        tasks={"flat": {"task": flat}, "deep": {"task": deep}},
        training={"steps": 2, "batch_size": 2, "encoder": "random"},
        experiments={"main": {"rows": ["source", "edcp-plus"]}},
    ).snakemake()
    for task in ("flat", "deep"):
        assert "Zürich, 50%" in (fresh / f"results/custom/report/tables/{task}/main-dice.csv").read_text()
    assert fresh.pending() == set()


def test_four_gpus_go_to_four_running_jobs(finished):
    """The ids need not exist: PyTorch then falls back to the CPU."""
    finished.configure(one_job_per="stream", experiments={"main": {"seeds": [0, 1], "show": ["table1"]}})
    command = ["snakemake", "--cores", 4, "--resources", "gpu=4", "--set-threads", "stream=1"]
    output = finished.run(*command, CUDA_VISIBLE_DEVICES="91,92,93,94")
    assert sorted(re.findall(r"Using GPU (\d\d)", output)) == ["91", "92", "93", "94"]


def test_the_linter_finds_only_what_the_docs_explain(fresh):
    titles = set(re.findall(r"(?m)^    \* (.+):$", fresh.run("snakemake", "--lint", fails=True)))
    explained = Path(TEMPLATE, "docs/contributing.md").read_text()
    assert titles and all(title in explained for title in titles)


def test_a_released_network_stands_in_for_training(fresh, tmp_path):
    weights = ResUNet34(3, 2).state_dict()
    (tmp_path / "models/RIM_ONE_r3").mkdir(parents=True)
    torch.save(weights, tmp_path / "models/RIM_ONE_r3/last-Res_Unet.pth")
    fresh.configure(split={"published": True}, tasks={"fundus": {"released_networks": str(tmp_path / "models")}})
    jobs = fresh.jobs(fresh.snakemake("results/tiny/runs/fundus/source/plain-A.csv"))
    assert [job for job in jobs if job.startswith(("train", "released"))] == ["released/fundus/A"]
    model = load_model(fresh / "results/tiny/models/fundus/A.safetensors")
    assert torch.equal(model.state_dict()["seg_head.weight"], weights["seg_head.weight"])
