import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from edcp import adapt
from edcp.cli import segment as cli
from edcp.errors import InputError
from edcp.networks.model_file import save_model
from edcp.segmenting.run import segment
from edcp.tasks import Task
from tests.segmenting.samples import ADAPTING, PICTURES, SOURCE, eye, masks, summary, thresholds, write_picture


def test_a_picture_gives_a_mask_on_its_grid_with_measures_scores_and_an_overlay(tmp_path, model):
    write_picture(tmp_path / "in/left/=é.PNG")
    write_picture(tmp_path / "truth/left/=é.png", np.array([255, 128, 0], np.uint8)[eye()])
    options = replace(SOURCE, overlays=True, references=tmp_path / "truth")
    assert segment(model, [tmp_path / "in"], tmp_path / "out", options) == (1, 0, [])
    (row,) = summary(tmp_path / "out")
    mask = np.array(Image.open(tmp_path / "out" / row["mask"]))
    assert mask.shape == eye().shape and (mask == eye()).mean() > 0.99
    assert (int(row["disc_pixels"]), int(row["cup_pixels"])) == ((mask > 0).sum(), (mask == 2).sum())
    assert float(row["vertical_cup_to_disc_ratio"]) == 16 / 40
    assert float(row["cup_dice"]) > 0.98 and float(row["shift"]) > 0
    assert Image.open(tmp_path / "out/left/=é_overlay.png").size == (768, 512)


@pytest.mark.parametrize(
    ("layout", "size", "network"), [("slices", [16, 12], "resunet34"), ("volume", [8, 16, 12], "unet3d")]
)
def test_a_volume_keeps_its_affine_and_is_measured_in_millilitres(tmp_path, layout, size, network):
    preprocessing = {"layout": layout, "size": size, "channels": 1, "slice_step": 1 + (layout == "slices")}
    task = Task(regions=PICTURES.regions, network=network, preprocessing=preprocessing)
    save_model(thresholds(len(size)), tmp_path / "model", task)
    labels = np.random.default_rng(0).integers(0, 3, (16, 8, 12), np.uint8)
    affine = np.array([[0, 0, 2, 5], [-1, 0.1, 0, 6], [0, 3, 0, 7], [0, 0, 0, 1]])
    nibabel.Nifti1Image(labels * 100.0, affine).to_filename(tmp_path / "a.nii")
    options = replace(SOURCE, constructor=lambda: thresholds(len(size)), overlays=True)
    segment(tmp_path / "model", [tmp_path / "a.nii"], tmp_path / "out", options)
    mask = nibabel.load(tmp_path / "out/a_mask.nii.gz")
    assert np.array_equal(mask.dataobj, labels)
    assert np.array_equal(mask.affine, nibabel.load(tmp_path / "a.nii").affine)
    assert float(summary(tmp_path / "out")[0]["cup_ml"]) == pytest.approx((labels == 2).sum() * 6 / 1000)


def test_two_calls_with_a_state_give_the_masks_of_one(tmp_path, model, noise):
    segment(model, noise, tmp_path / "one", ADAPTING)
    for name, state in {"two": tmp_path / "state", "forgetful": None}.items():
        segment(model, noise[:3], tmp_path / name, replace(ADAPTING, state=state))
        assert segment(model, [tmp_path / "in"], tmp_path / name, replace(ADAPTING, state=state)) == (3, 3, [])
    assert masks(tmp_path / "one") == masks(tmp_path / "two") != masks(tmp_path / "forgetful")
    assert summary(tmp_path / "one") == summary(tmp_path / "two")


def test_calls_that_share_a_state_take_turns(tmp_path, model, noise):
    def call(name, files, state):
        segment(model, files, tmp_path / name, replace(ADAPTING, state=tmp_path / state))

    call("a", noise, "serial"), call("b", noise, "serial")
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: call(name, noise, "shared"), "cd"))
    torch.testing.assert_close(load_file(tmp_path / "shared"), load_file(tmp_path / "serial"), rtol=0, atol=0)


def test_a_foreign_state_is_refused_and_left_alone(tmp_path, model, noise):
    state = tmp_path / "state"
    segment(model, noise[:1], tmp_path / "first", replace(ADAPTING, state=state))
    other = thresholds()
    other[1].running_mean += 0.1
    save_model(other, tmp_path / "other", PICTURES)
    trials = [(model, "edcp", state), (tmp_path / "other", "vptta", state), (model, "vptta", model)]
    for weights, method, path in [*trials, (model, "vptta", noise[0])]:
        before = path.read_bytes()
        with pytest.raises(InputError, match=path.name):
            segment(weights, noise, tmp_path / "out", replace(SOURCE, method=method, state=path))
        assert path.read_bytes() == before


def test_bad_files_are_named_and_leave_the_others_as_they_would_be(tmp_path, model, noise):
    segment(model, noise, tmp_path / "clean", ADAPTING)
    (tmp_path / "in/1-cut.png").write_bytes(noise[0].read_bytes()[:500])
    Image.fromarray(np.full((8, 8), np.nan, np.float32)).save(tmp_path / "in/2-nan.tif")
    nibabel.Nifti1Image(np.ones((4, 4, 4)), np.eye(4)).to_filename(tmp_path / "in/3-volume.nii")
    outcome = segment(model, [tmp_path / "in", tmp_path / "gone.png"], tmp_path / "out", ADAPTING)
    causes = {"gone.png": "No such", "1-cut.png": "truncated", "2-nan.tif": "non-finite", "3-volume.nii": "a volume"}
    for (name, cause), problem in zip(causes.items(), outcome.problems, strict=True):
        assert name in problem and cause in problem
    assert masks(tmp_path / "out") == masks(tmp_path / "clean")


def test_names_never_clash_and_no_file_of_the_user_is_replaced(tmp_path, model):
    out = tmp_path / "out"
    inputs = [write_picture(tmp_path / name) for name in ("x/a.png", "y/a.png", "y/A.tif", "out/b.png")]
    theirs = write_picture(out / "b_mask.png", np.ones((4, 4), np.uint8))
    before = theirs.read_bytes()
    segment(model, inputs[:1], out, SOURCE)
    segment(model, [*inputs, inputs[1]], out, replace(SOURCE, overwrite=True))
    assert len({row["mask"].casefold() for row in summary(out)}) == len(summary(out)) == 4
    assert theirs.read_bytes() == before


def test_outputs_beside_their_inputs_are_not_segmented_in_turn(tmp_path, model, noise):
    segment(model, [tmp_path / "in"], tmp_path / "in", replace(SOURCE, overlays=True))
    assert segment(model, [tmp_path / "in"], tmp_path / "in", SOURCE) == (0, 6, [])


def test_a_changed_input_is_done_again_unless_its_mask_was_edited(tmp_path, model, noise):
    segment(model, noise, tmp_path / "out", SOURCE)
    write_picture(noise[0]), write_picture(noise[1])
    (tmp_path / "out/1_mask.png").write_bytes(b"corrected by hand")
    (tmp_path / "out/2_mask.png").unlink()
    outcome = segment(model, noise, tmp_path / "out", SOURCE)
    assert outcome[:2] == (2, 3) and "--overwrite" in outcome.problems[0]
    assert Image.open(tmp_path / "out/0_mask.png").size == (96, 64)
    assert (tmp_path / "out/1_mask.png").read_bytes() == b"corrected by hand"


def test_other_settings_or_an_edited_summary_need_the_flag(tmp_path, model, noise):
    segment(model, noise, tmp_path / "out", SOURCE)
    with pytest.raises(InputError, match="other settings"):
        segment(model, noise, tmp_path / "out", ADAPTING)
    (tmp_path / "out/summary.csv").write_text("my notes")
    with pytest.raises(InputError, match="--overwrite"):
        segment(model, noise, tmp_path / "out", SOURCE)
    segment(model, noise, tmp_path / "out", replace(ADAPTING, overwrite=True))
    assert [row["method"] for row in summary(tmp_path / "out")] == ["vptta"] * 6


def test_a_later_call_adds_scores_without_segmenting_again(tmp_path, model, noise):
    write_picture(noise[0])
    segment(model, noise, tmp_path / "out", SOURCE)
    write_picture(tmp_path / "truth.png", np.array(Image.open(tmp_path / "out/0_mask.png")))
    (tmp_path / "pairs.csv").write_text("image,mask\nin/0.png,truth.png\nin/1.png,in/2.png\n")
    outcome = segment(model, noise[:2], tmp_path / "out", replace(SOURCE, references=tmp_path / "pairs.csv"))
    assert outcome[:2] == (0, 2) and "2.png" in outcome.problems[0]
    assert [row["disc_dice"] for row in summary(tmp_path / "out")] == ["1", "", "", "", "", ""]


def test_references_beside_their_images_are_not_inputs(tmp_path, model):
    write_picture(tmp_path / "in/a.png"), write_picture(tmp_path / "in/a_seg.png", eye())
    segment(model, [tmp_path / "in"], tmp_path / "out", replace(SOURCE, references=tmp_path / "in"))
    assert [row["reference"] for row in summary(tmp_path / "out")] == [str(tmp_path / "in/a_seg.png")]


def test_a_name_is_never_a_formula(tmp_path, model):
    segment(model, [write_picture(tmp_path / "=1+1.png")], tmp_path / "out", SOURCE)
    assert summary(tmp_path / "out")[0]["mask"] == "'=1+1_mask.png"


def test_the_command_finds_a_constructor_and_fails_on_a_skipped_file(tmp_path, model, noise):
    (tmp_path / "mine.py").write_text(
        "from torch import nn\ndef build(): return nn.Sequential(nn.Conv2d(1, 2, 1, bias=False), nn.BatchNorm2d(2))\n"
    )
    (tmp_path / "in/empty.jpg").touch()
    arguments = ["segment", model, "in", "--out", "out", "--constructor", "mine:build"]
    done = subprocess.run(
        [sys.executable, "-P", "-m", "edcp", *arguments], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 1 and "empty.jpg" in done.stderr and "Traceback" not in done.stderr, done.stderr
    assert len(masks(tmp_path / "out")) == 6


@pytest.mark.parametrize(
    "change", [{"regions": {"disc": (1,)}}, {"regions": {"a": (1,), "b": (2,)}, "activation": "softmax"}]
)
def test_a_task_that_does_not_fit_the_model_is_refused(tmp_path, noise, change):
    save_model(thresholds(), tmp_path / "model", PICTURES.model_copy(update=change))
    with pytest.raises(InputError, match="has 2 outputs"):
        segment(tmp_path / "model", noise, tmp_path / "out", SOURCE)


def test_a_file_that_the_user_put_in_a_skipped_inputs_place_is_kept(tmp_path, model, noise):
    good = noise[0].read_bytes()
    noise[0].write_bytes(good[:50])
    segment(model, noise, tmp_path / "out", SOURCE)
    (tmp_path / "out/0_mask.png").write_bytes(b"drawn by hand")
    noise[0].write_bytes(good)
    assert "--overwrite" in segment(model, noise, tmp_path / "out", SOURCE).problems[0]
    assert (tmp_path / "out/0_mask.png").read_bytes() == b"drawn by hand"


@pytest.mark.parametrize("overwrite", [False, True])
def test_old_results_stay_when_new_ones_cannot_be_made(tmp_path, model, noise, overwrite):
    segment(model, noise, tmp_path / "out", replace(SOURCE, overlays=True))
    before = masks(tmp_path / "out"), summary(tmp_path / "out")
    noise[0].write_bytes(noise[0].read_bytes()[:50])
    assert len(segment(model, noise, tmp_path / "out", replace(SOURCE, overwrite=overwrite)).problems) == 1
    before[1][0]["stale"] = "the input has changed"
    assert (masks(tmp_path / "out"), summary(tmp_path / "out")) == before
    assert (tmp_path / "out/0_overlay.png").exists() and (tmp_path / "out/1_overlay.png").exists() != overwrite


def test_another_folders_outputs_are_not_inputs(tmp_path, model, noise):
    segment(model, [tmp_path / "in"], tmp_path / "in/first", replace(SOURCE, overlays=True))
    assert segment(model, [tmp_path / "in"], tmp_path / "in/second", ADAPTING) == (6, 0, [])


def test_an_edited_mask_is_not_scored_as_the_models(tmp_path, model):
    picture = write_picture(tmp_path / "in/a.png")
    write_picture(tmp_path / "truth/a.png", eye())
    segment(model, [picture], tmp_path / "out", SOURCE)
    write_picture(tmp_path / "out/a_mask.png", eye().clip(max=1))
    outcome = segment(model, [picture], tmp_path / "out", replace(SOURCE, references=tmp_path / "truth"))
    assert "edited" in outcome.problems[0] and "cup_dice" not in summary(tmp_path / "out")[0]


@pytest.mark.parametrize(
    ("scan", "reference", "paired"),
    [("B/1", "A/1", False), ("A/1", "A/1", True), ("1", "A/1", True), ("A/1", "1", True), ("x/A/1", "A/1", True)],
)
def test_a_reference_from_another_subfolder_is_not_taken(tmp_path, model, scan, reference, paired):
    for name, mask in ((scan, reference), ("other", "other")):
        write_picture(tmp_path / f"in/{name}.png"), write_picture(tmp_path / f"truth/{mask}.png", eye())
    segment(model, [tmp_path / "in"], tmp_path / "out", replace(SOURCE, references=tmp_path / "truth"))
    (row,) = (row for row in summary(tmp_path / "out") if row["input"].endswith("1.png"))
    assert bool(row["reference"]) == paired


def test_a_methods_options_are_part_of_what_a_mask_was_made_by(tmp_path, model, noise):
    def norm(**options):
        return replace(SOURCE, method="norm", method_options=options)

    segment(model, noise, tmp_path / "plain", norm())
    segment(model, noise, tmp_path / "out", norm(share="0.125"))
    assert masks(tmp_path / "out") != masks(tmp_path / "plain")
    assert summary(tmp_path / "out")[0]["options"] == "share=0.125"
    assert segment(model, noise, tmp_path / "out", norm(share=0.125)) == (0, 6, [])
    assert segment(model, noise, tmp_path / "plain", norm(**adapt(thresholds(), "norm").options)) == (0, 6, [])
    with pytest.raises(InputError, match=r"other settings \(norm, share=0.125"):
        segment(model, noise, tmp_path / "out", norm())


@pytest.mark.parametrize(
    ("given", "cause"), [(["shar=1"], "it has share"), (["share"], "NAME=VALUE"), (["share=1", "share=0"], "twice")]
)
def test_a_mistyped_option_is_refused_before_the_model_is_opened(given, cause):
    with pytest.raises(InputError, match=cause):
        cli.segment(Path("no model"), [], Path("out"), method="norm", option=given)


def test_a_row_that_no_longer_holds_says_why(tmp_path, model, noise):
    out = tmp_path / "out"
    write_picture(tmp_path / "truth/4.png", eye()[::2, ::3])
    segment(model, noise, out, replace(SOURCE, references=tmp_path / "truth"))
    noise[0].unlink(), write_picture(noise[1]), (out / "2_mask.png").unlink(), write_picture(out / "3_mask.png")
    write_picture(tmp_path / "truth/4.png", eye()[1::2, 1::3])
    (out / "5_mask.png").touch()
    segment(model, noise[5:], out, SOURCE)
    assert [row["stale"] for row in summary(out)] == [
        "the input is gone",
        "the input has changed",
        "the mask is gone",
        "the mask has changed",
        "the reference has changed or is gone",
        "",
    ]
