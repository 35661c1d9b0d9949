import math

import numpy as np
import pytest
import torch
from scipy import ndimage

from edcp.evaluation.metrics import score
from edcp.imaging.masks import covered


def blobs(shape, seed):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 2)
    return noise > np.quantile(noise, 0.8)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(("shape", "spacing"), [((40, 33), None), ((31, 40), (0.5, 2)), ((12, 20, 17), (4, 1, 0.7))])
@pytest.mark.parametrize("search_cost", [0, math.inf], ids=["tree", "transform"])
def test_scores_equal_monais(shape, spacing, search_cost, monkeypatch):
    from monai import metrics

    monkeypatch.setattr("edcp.evaluation.metrics.PIXELS_PER_SEARCH", search_cost)
    for seed in range(5):
        predicted, truth = blobs(shape, seed), blobs(shape, seed + 100)
        pair = [torch.from_numpy(mask)[None, None] for mask in (predicted, truth)]
        shared = {"include_background": True, "spacing": spacing and [float(step) for step in spacing]}
        expected = [
            metrics.compute_dice(*pair),
            metrics.compute_hausdorff_distance(*pair, percentile=95, **shared),
            metrics.compute_average_surface_distance(*pair, symmetric=True, **shared),
        ]
        assert score(predicted, truth, spacing) == pytest.approx([value.item() for value in expected], rel=1e-5)


def test_two_points_are_their_distance_in_millimetres_apart():
    predicted, truth = np.zeros((2, 9, 9), dtype=bool)
    predicted[1, 1] = truth[4, 3] = True
    assert score(predicted, truth, (1, 2)) == (0, 5, 5)


@pytest.mark.parametrize("mask", [np.zeros((4, 5), bool), np.ones((4, 5), bool), np.ones((1, 4, 5), bool)])
def test_equal_masks_agree_perfectly(mask):
    assert score(mask, mask) == (1, 0, 0)


def test_one_empty_mask_costs_the_diagonal():
    empty, full = np.zeros((3, 2), bool), np.ones((3, 2), bool)
    assert score(empty, full, (1, 2)) == score(full, empty, (1, 2)) == (0, 5, 5)
    assert score(empty, full).hd95 == math.hypot(3, 2)


def test_a_region_covers_all_its_labels():
    assert covered(np.array([0, 1, 2, 4]), (1, 4)).tolist() == [False, True, False, True]
