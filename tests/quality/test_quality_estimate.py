import math

import numpy as np
import pytest
import torch
from scipy import ndimage, stats

import edcp
from edcp.quality.form import PLACE_UNITS, Form
from edcp.quality.profile import carried_profile, measured_profile
from edcp.quality.scene import Scene
from edcp.quality.tally import Tally
from tests.adaptation.tiny import adapt, noise
from tests.quality.discs import LESION, ORGAN, assessed, disc, picture
from tests.segmenting.samples import PICTURES, thresholds

MASK = disc()
PICTURE, EMPTY = picture(MASK), torch.zeros_like(MASK)


@pytest.mark.parametrize("known", [None, ORGAN])
def test_a_sure_and_usual_mask_is_not_marked_and_each_flaw_is_named(known):
    good = assessed(PICTURE, MASK, known)
    assert good.quality > 0.9 and not good.notes["review"] and good.notes["review_reason"] == ""
    unsure, specks = assessed(PICTURE, MASK, known, 0.5), assessed(PICTURE, MASK & (noise(64, 64) < 0.3), known, 2.5)
    assert unsure.notes["review_reason"] == "low quality: the network is unsure of disc"
    assert specks.notes["review_reason"].startswith("low quality: disc ")


def test_only_a_profile_knows_the_wrong_place():
    astray = MASK.roll((14, 14), (2, 3))
    assert assessed(PICTURE, astray, margin=3).quality == pytest.approx(assessed(PICTURE, MASK, margin=3).quality)
    assert "disc has an unusual" in assessed(PICTURE, astray, ORGAN, 3).notes["review_reason"]


@pytest.mark.parametrize("images", [0 * PICTURE, 0 * PICTURE + 0.3, noise(1, 1, 64, 64)])
@pytest.mark.parametrize("mask", [MASK, EMPTY])
def test_a_blank_scan_is_marked_whatever_was_found(images, mask):
    assessment = assessed(images, mask)
    assert assessment.quality == 0 and assessment.reasons == ["the scan is blank, or only noise"]


def test_an_empty_mask_is_marked_only_for_an_organ_or_a_foreign_scan():
    for known, quality in [(None, 1), (LESION, 0.5)]:
        healthy = assessed(picture(EMPTY), EMPTY, known)
        assert healthy.quality == pytest.approx(quality, abs=0.02) and not healthy.reasons
    near_miss = assessed(picture(EMPTY), EMPTY, LESION, margin=0.2)
    assert near_miss.quality < 0.2 and not near_miss.reasons
    missing = assessed(PICTURE, EMPTY, ORGAN)
    assert missing.quality == 0 and missing.reasons == ["not found, though every training scan had it: disc"]
    stripes = torch.arange(64.0).div(2).sin()[:, None].expand(1, 1, 64, 64)
    foreign = assessed(stripes, EMPTY, LESION)
    assert foreign.quality == 0 and foreign.reasons == ["the scan is unlike the training scans"]


def test_the_size_of_the_grid_hardly_matters_and_no_speck_is_overlooked():
    small, large = (assessed(picture(mask := disc(side=side)), mask, margin=3) for side in (128, 512))
    assert large.quality == pytest.approx(small.quality, abs=0.03)
    speck = torch.zeros(1, 1, 512, 512, dtype=torch.bool)
    speck[..., 101, 101] = True
    assert assessed(picture(speck), speck, margin=2).notes["review"]


@pytest.mark.parametrize("seed", range(5))
def test_a_form_is_that_of_the_whole_frame(seed):
    random = np.random.default_rng(seed)
    mask = ndimage.gaussian_filter(random.normal(size=(3, 40, 50)), 2) > 0.15
    mask[:, : random.integers(20)] = False
    images = random.random((3, 1, 40, 50), np.float32)
    traits = Form(mask).traits(Scene(images))
    assert traits[:2] / PLACE_UNITS == pytest.approx((np.array(ndimage.center_of_mass(mask)[1:]) + 0.5) / (40, 50))
    assert traits[7] == pytest.approx(stats.zscore(images[:, 0], None)[mask].mean(), abs=1e-4)
    smoothed = ndimage.median_filter(mask.astype(int), (1, 7, 7))
    assert Form(mask).fragility() == pytest.approx((smoothed != mask).sum() / mask.sum())


def test_the_entropy_is_the_mean_over_pixels():
    logits = 4 * noise(3, 4, 9, 7)
    (tally := Tally(logits, "softmax")).add(logits)
    assert tally.totals().entropy == pytest.approx(stats.entropy(logits.softmax(1), axis=1).mean(), 1e-4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [(1, 1), (1, 9), (2, 2), (300, 1), (1, 1, 1), (4, 1, 5), (2, 130, 3)])
def test_any_size_has_a_quality(size):
    images = noise(1, 1, *size).cumsum(-1).cumsum(-2)
    for mask in (images > images.mean(), images > -1):
        assert 0 <= assessed(images, mask, ORGAN).quality <= 1


def test_a_measured_profile_is_saved_with_its_model(tmp_path):
    model, discs = thresholds(), [disc(radius=0.15 + number / 100) for number in range(5)]
    scans = [picture(mask) for mask in discs]
    assert not edcp.measure_profile(model, scans[:4]) and carried_profile(model) is None
    assert edcp.measure_profile(model, scans)
    edcp.save_model(model, tmp_path / "model", PICTURES)
    adapter = adapt(loaded := edcp.load_model(tmp_path / "model", thresholds), "source")
    assert carried_profile(loaded) == carried_profile(model)
    adapter(scans[0].transpose(2, 3))
    assert "unlike the training scans" in adapter.notes["review_reason"]
    loaded.source_profile["version"] = 2
    with pytest.raises(edcp.InputError, match="newer edcp"):
        adapt(loaded, "source")


def test_a_region_that_training_lacked_at_times_is_not_expected():
    stored = measured_profile((PICTURE, torch.cat([MASK, MASK & (case > 0), EMPTY], 1)) for case in range(6))
    always, often, never = type(ORGAN)(**stored).regions
    assert always.is_expected and not often.is_expected and math.isclose(often.share, 5 / 6) and never is None
