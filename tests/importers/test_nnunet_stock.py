"""Our preprocessing and export against nnU-Net's own, on random geometries."""

import copy
from types import SimpleNamespace

import numpy as np
import pytest
from nnunetv2.utilities.label_handling.label_handling import LabelManager
from nnunetv2.utilities.plans_handling.plans_handler import ConfigurationManager, PlansManager
from scipy.ndimage import gaussian_filter

from edcp.networks.importers.nnunet import own, stock

SCHEMES = ["ZScoreNormalization", "CTNormalization", "RescaleTo01Normalization", "NoNormalization"]


def random_plans(random):
    order = random.permutation(3)
    intensities = {"mean": 3.0, "std": 2.0, "percentile_00_5": 0.5, "percentile_99_5": 4.0}
    manager = {
        "transpose_forward": order.tolist(),
        "transpose_backward": order.argsort().tolist(),
        "foreground_intensity_properties_per_channel": {"0": intensities, "1": intensities},
        "label_manager": "LabelManager",
    }
    plan = copy.deepcopy(stock.DEFAULTS) | {
        "architecture": {},
        "spacing": random.choice([1.0, 1.5, 2.0, 5.0], random.choice([2, 3, 3])).tolist(),
        "normalization_schemes": [SCHEMES[0], str(random.choice(SCHEMES))],
        "use_mask_for_norm": [bool(random.integers(2)), False],
        "resampling_fn_seg": "resample_data_or_seg_to_shape",
        "resampling_fn_seg_kwargs": {"is_seg": True, "order": 1, "order_z": 0, "force_separate_z": None},
    }
    regions = LabelManager({"background": 0, "a": [1, 2, 3], "b": [1, 3], "c": 3}, [2, 1, 3])
    labels = regions if random.integers(2) else LabelManager({"background": 0, "a": 1, "b": 2, "c": 3}, None)
    return SimpleNamespace(
        manager=PlansManager(manager), configuration=ConfigurationManager(plan), labels=labels, dataset={}
    )


@pytest.mark.parametrize("seed", range(40))
def test_both_ways_are_nnunets(seed):
    random = np.random.default_rng(seed)
    plans, spacing = random_plans(random), random.choice([0.8, 1.0, 1.5, 2.0, 4.0], 3).tolist()
    inside = random.uniform(1, 5, (2, *random.integers(7, 14, 3))).astype(random.choice(["int16", "float32"]))
    inside *= random.random(inside.shape[1:]) > 0.2  # holes, and bays that reach the edge
    channels = list(np.pad(inside, [(0, 0), *random.integers(0, 3, (3, 2))]))
    assert stock.is_stock(plans)
    (found, ours), (expected, theirs) = (way.preprocess(plans, channels, spacing) for way in (stock, own))
    np.testing.assert_allclose(found, expected, atol=2e-5)
    noise = random.normal(size=(plans.labels.num_segmentation_heads, *found.shape[1:])).astype(np.float32)
    logits = 50 * gaussian_filter(noise, (0, 1, 1, 1))
    mask = stock.export(plans, logits, ours)
    assert len(np.unique(mask)) > 2
    np.testing.assert_array_equal(mask, own.export(plans, logits, theirs))


@pytest.mark.parametrize(
    "change",
    [
        {"preprocessor_name": "Mine"},
        {"resampling_fn_data": "resample_torch_fornnunet"},
        {"normalization_schemes": ["Mine"]},
        {"resampling_fn_probabilities_kwargs": {"is_seg": False, "order": 3}},
    ],
)
def test_other_plans_are_left_to_nnunet(change):
    plans = random_plans(np.random.default_rng(0))
    plans.configuration.configuration.update(change)
    assert not stock.is_stock(plans)
