import numpy as np
import pytest

from edcp.imaging.geometry import oriented_shape, whole_box
from edcp.imaging.preprocess import network_input
from edcp.imaging.scan import Scan
from edcp.preprocessing import Preprocessing

RANDOM = np.random.default_rng(0)
BRAIN = np.pad(RANDOM.integers(1, 250, (12, 14, 10)), 3).astype(np.uint8)


def input_of(array, **settings):
    scan = Scan(array, np.eye(4) if "layout" in settings else None)
    return network_input(scan, whole_box(oriented_shape(scan)), Preprocessing(**settings))


@pytest.mark.parametrize("layout", [{"layout": "slices", "size": (9, 30)}, {"layout": "volume", "size": (20, 12, 24)}])
@pytest.mark.parametrize("scaling", ["min-max", "percentile", "z-score"])
@pytest.mark.parametrize("volume", [BRAIN, BRAIN[3:-3, 3:-3, 3:-3]], ids=["stripped", "full"])
def test_a_scan_is_scaled_alike_in_any_type_and_with_any_slope_and_offset(volume, scaling, layout):
    settings = {"channels": 1, "intensity": scaling, "clip_top": 0.01, **layout}
    wide = volume.astype(np.int32)
    for other in ((wide * 257).astype(np.uint16), (wide * 16 - 1024).astype(np.int16), wide * 1e-6, wide / 4 + 100):
        np.testing.assert_allclose(input_of(other, **settings), input_of(volume, **settings), atol=1e-4)


def test_a_few_values_below_the_background_do_not_move_it():
    rung = BRAIN.astype(np.int16)
    rung[0, 0, :5] = -300
    settings = {"layout": "slices", "channels": 1, "intensity": "percentile"}
    assert np.array_equal(input_of(rung, **settings), input_of(rung, **settings, from_zero=True))


@pytest.mark.parametrize("layout", ["slices", "volume"])
def test_named_channels_are_scaled_each_by_itself_and_others_together(layout):
    volume = np.stack([BRAIN, 7.0 * BRAIN], axis=-1)
    named = input_of(volume, layout=layout, intensity="z-score", channel_names=("t1", "t2"))
    np.testing.assert_allclose(named[:, 0], named[:, 1], atol=1e-5)
    pooled = input_of(volume, layout=layout, intensity="z-score", channels=2)
    assert pooled.std() == pytest.approx(1, abs=1e-4) and pooled[:, 1].std() == pytest.approx(7 * pooled[:, 0].std())
