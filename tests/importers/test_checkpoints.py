"""Checkpoints, TorchScript and exported programs: files that need a task."""

import argparse
from fractions import Fraction
from pathlib import Path

import nibabel
import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch import nn

import edcp
from tests.adaptation.tiny import seeded
from tests.importers.helpers import blobs, command, segmented, volume

pytestmark = pytest.mark.filterwarnings("ignore")
TASK = "{regions: {a: [1], b: [2]}, preprocessing: {layout: slices, channels: 1, size: [16, 16], intensity: z-score}}"


def build():
    return nn.Sequential(nn.Conv2d(1, 4, 3, padding=1), nn.BatchNorm2d(4), nn.Conv2d(4, 2, 1))


WEIGHTS = seeded(build).state_dict()
OTHERS = seeded(build, 1).state_dict()


def under(prefix, weights=WEIGHTS):
    return {prefix + name: value for name, value in weights.items()}


@pytest.fixture
def task(tmp_path):
    (tmp_path / "task.yaml").write_text(TASK)
    return tmp_path / "task.yaml"


@pytest.fixture
def scan(tmp_path):
    nibabel.save(volume(blobs(0)[0][0]), tmp_path / "scan.nii.gz")
    return tmp_path / "scan.nii.gz"


@pytest.mark.parametrize(
    "content",
    [
        WEIGHTS,
        under("module._orig_mod."),
        {
            "epoch": 3,
            "best": np.float32(0.9),
            "curve": np.zeros(3),
            "net": under("module."),
            "optimizer": {"state": {}},
        },
        {
            "pytorch-lightning_version": "2.5.0",
            "state_dict": under("model.") | {"loss.weight": torch.ones(2)},
            "hyper_parameters": {"args": argparse.Namespace(data=Path("scans"))},
        },
    ],
    ids=["plain", "parallel and compiled", "with numpy", "lightning"],
)
def test_weights_are_found_under_any_prefix(tmp_path, task, content):
    torch.save(content, tmp_path / "last.ckpt")
    torch.testing.assert_close(edcp.load_model(tmp_path / "last.ckpt", build, task=task).state_dict(), WEIGHTS)


def test_safetensors_of_another_tool_are_a_checkpoint(tmp_path, task):
    save_file(WEIGHTS, tmp_path / "bare.safetensors", {"format": "pt"})
    with pytest.raises(edcp.InputError, match="--task"):
        edcp.load_model(tmp_path / "bare.safetensors", build)
    torch.testing.assert_close(edcp.load_model(tmp_path / "bare.safetensors", build, task=task).state_dict(), WEIGHTS)


def test_the_user_chooses_between_two_sets_of_weights(tmp_path, task):
    torch.save({"state_dict": under("model.") | under("ema.", OTHERS)}, path := tmp_path / "last.ckpt")
    with pytest.raises(edcp.InputError, match=r"'state_dict.model', 'state_dict.ema' with --checkpoint"):
        edcp.load_model(path, build, task=task)
    torch.testing.assert_close(
        edcp.load_model(path, build, task=task, checkpoint="state_dict.ema").state_dict(), OTHERS
    )


def test_a_network_that_leaves_layers_unused_is_refused(tmp_path, task):
    torch.save({"model": WEIGHTS}, tmp_path / "last.ckpt")
    with pytest.raises(edcp.InputError, match=r"(?s)does not fit.*2\.weight"):
        edcp.load_model(tmp_path / "last.ckpt", lambda: build()[:2], task=task)


@pytest.mark.parametrize(
    "content", [{"model": WEIGHTS, "rate": Fraction(1, 2)}, seeded(build)], ids=["extra", "module"]
)
def test_pickled_objects_need_trust(tmp_path, task, content):
    torch.save(content, path := tmp_path / "last.ckpt")
    with pytest.raises(edcp.InputError, match=r"(Fraction|Sequential).*--trust"):
        edcp.load_model(path, build, task=task)
    torch.testing.assert_close(edcp.load_model(path, build, task=task, trust=True).state_dict(), WEIGHTS)


def test_an_imported_checkpoint_names_its_constructor_and_calls_it_only_with_trust(tmp_path, task):
    torch.save(WEIGHTS, tmp_path / "last.ckpt")
    words = ["import", tmp_path / "last.ckpt", "--constructor", f"{__name__}:build", "--task", task, "--out"]
    command(*words, path := tmp_path / "model.safetensors")
    with pytest.raises(edcp.InputError, match=r":build.*--constructor.*--trust"):
        edcp.load_model(path)
    for model in (edcp.load_model(path, build), edcp.load_model(path, trust=True)):
        torch.testing.assert_close(model.state_dict(), WEIGHTS)
    with pytest.raises(edcp.InputError, match="--overwrite"):
        command(*words, path)
    with pytest.raises(edcp.InputError, match="not replaced"):
        command(*words, tmp_path / "last.ckpt", "--overwrite")
    with pytest.raises(edcp.InputError, match="'folds' does not apply"):
        edcp.load_model(path, build, folds=[0])


@pytest.mark.parametrize(
    "write",
    [
        lambda model, path: torch.jit.save(torch.jit.script(model), path),
        lambda model, path: torch.export.save(torch.export.export(model.eval(), (torch.ones(1, 1, 16, 16),)), path),
    ],
    ids=["TorchScript", "exported"],
)
def test_a_program_needs_trust_and_gives_its_networks_masks(tmp_path, task, scan, write):
    write(seeded(build), program := tmp_path / "program.pt2")
    edcp.save_model(seeded(build), tmp_path / "plain", str(task))
    expected = segmented(tmp_path / "plain", scan, tmp_path / "expected", "--constructor", f"{__name__}:build")
    command("import", program, "--task", task, "--trust", "--out", tmp_path / "imported")
    for path, options in ((program, ["--task", task]), (tmp_path / "imported", [])):
        with pytest.raises(edcp.InputError, match=r"program.*--trust"):
            segmented(path, scan, tmp_path / "never", *options)
        found = segmented(path, scan, tmp_path / f"masks of {path.name}", "--trust", *options)
        assert expected.any() and np.array_equal(found, expected)


class WithTask(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Conv2d(1, 4, 3, padding=1), nn.InstanceNorm2d(4), nn.Conv2d(4, 2, 1))
        self.task = "segment"

    def forward(self, x):
        return super().forward(x) * (1 if self.task == "segment" else -1)


def test_a_model_keeps_an_attribute_task_of_its_own(tmp_path, task):
    own, image = seeded(WithTask), torch.linspace(0, 1, 256).view(1, 1, 16, 16)
    torch.save(own.state_dict(), tmp_path / "own.pt")
    model = edcp.load_model(tmp_path / "own.pt", WithTask, task=task)
    edcp.measure_source(model, [image])
    edcp.save_model(model, tmp_path / "model")
    again = edcp.load_model(tmp_path / "model", WithTask)
    assert list(again.task.regions) == ["a", "b"] and torch.equal(again(image), own(image))
    adapter = edcp.adapt(again, "edcp", rate=0, precision="float32")
    assert adapter(image).allclose(own(image), atol=1e-4) and adapter.activation == "sigmoid"


def test_a_checkpoint_of_a_newer_pickle_protocol_opens_with_trust(tmp_path, task):
    torch.save(WEIGHTS, tmp_path / "new.pt", pickle_protocol=4)
    with pytest.raises(edcp.InputError, match="--trust"):
        edcp.load_model(tmp_path / "new.pt", build, task=task)
    assert torch.equal(edcp.load_model(tmp_path / "new.pt", build, task=task, trust=True)[0].bias, WEIGHTS["0.bias"])
