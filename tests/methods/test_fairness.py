"""The baselines are as strong as their authors made them, and their control stands beside them."""

import numpy as np
import pytest
import torch
from scipy.stats import ks_2samp

from edcp.methods.parts.restyling import restyle
from edcp.pipeline.config import load_config
from edcp.pipeline.project import TEMPLATE
from tests.adaptation.tiny import adapt, assert_close, noise, stream, tiny

BY_OWN_STATISTICS = {"tent", "cotta", "sar", "grata"}


def test_gratas_restyling_is_distributed_as_that_of_the_library_its_authors_call(monkeypatch):
    colour = pytest.importorskip("batchgenerators.transforms.color_transforms")
    grain = pytest.importorskip("batchgenerators.transforms.noise_transforms")
    monkeypatch.setattr(np, "random", np.random.RandomState(0))
    monkeypatch.setattr("random.uniform", np.random.uniform)
    image = noise(1, 1, 16, 16).expand(1, 3, 16, 16) ** 2
    images = ((image - image.min()) / (image.max() - image.min())).repeat(600, 1, 1, 1)
    theirs = images.numpy().copy()
    for change in (
        colour.BrightnessMultiplicativeTransform((0.5, 1.5), per_channel=True, p_per_sample=0.75),
        colour.ContrastAugmentationTransform((0.5, 1.5), per_channel=True, p_per_sample=0.75),
        colour.GammaTransform((0.5, 2), invert_image=True, per_channel=True, p_per_sample=0.75),
        grain.GaussianNoiseTransform((0, 0.05), p_per_sample=0.5),
        grain.GaussianBlurTransform((0.5, 1.5), p_per_channel=0.5, p_per_sample=0.5),
    ):
        theirs = change(data=theirs)["data"]
    theirs = torch.stack([(each - each.min()) / (each.max() - each.min()) for each in torch.from_numpy(theirs)])

    def traits(x):
        return [each.flatten(1).mean(1) for each in (x[:, 0], (x[:, 0] - x[:, 1]).abs(), x[:, 2].diff().abs())]

    for ours, expected in zip(traits(restyle(images, torch.Generator().manual_seed(0))), traits(theirs), strict=True):
        assert ks_2samp(ours, expected).pvalue > 0.01


@pytest.mark.parametrize("method", sorted(BY_OWN_STATISTICS))
def test_the_control_is_what_these_methods_are_without_learning(method):
    control, idle = adapt(tiny(), "norm", share=1, scope="volume"), adapt(tiny(), method, learning_rate=0)
    assert_close(idle.volume(stream(5)), control.volume(stream(5)))


@pytest.mark.parametrize("preset", sorted(path.stem for path in TEMPLATE.glob("config/presets/*.yaml")))
def test_every_experiment_that_has_them_shows_the_control(preset):
    own = {"data": {"fundus": {"path": "cases.csv"}}, "tasks": {"fundus": {}}} if preset == "custom" else {}
    for task in load_config({"preset": preset, **own}, TEMPLATE / "config").tasks.values():
        # InstanceNorm takes the image's own statistics as it is.
        control = "source" if task.task.norm == "instance" else "norm-all"
        for experiment in task.experiments.values():
            assert control in experiment.rows or not BY_OWN_STATISTICS & {
                task.rows[row].method for row in experiment.rows
            }
