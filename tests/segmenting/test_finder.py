import numpy as np
import pytest

from edcp.imaging.geometry import box_centre, box_sides, whole_box
from edcp.imaging.scan import Scan
from edcp.preprocessing import Preprocessing
from edcp.segmenting.disc import is_whole_frame
from edcp.segmenting.finder import Finder
from edcp.segmenting.matching import correlations

FUNDUS = Preprocessing(size=(64, 64), crop="labels", crop_side=800, finder="optic-disc", calibration={"share": 0.5})
HEART = Preprocessing(
    layout="volume", channels=1, size=(16, 16, 16), crop="labels", intensity="window", window=(0, 1),
    calibration={"share": 0.75, "millimetres": (40, 40, 40), "template": np.pad(np.ones((12, 12, 12)), 2).ravel()},
)  # fmt: skip


def frame(side, centre, diameter):
    """A lit field with a disc that vessels cross, and two brighter decoys: glare at the rim, and an exudate."""
    rows, columns = np.mgrid[:side, : side * 5 // 4] / side

    def within(row, column, radius):
        return np.hypot(rows - row, columns - column) < radius

    grey = 90.0 + 90 * within(*centre, diameter / 2) + 110 * within(0.25, 0.7, 0.03) + 150 * ~within(0.52, 0.64, 0.5)
    for slope in (-0.5, 0.5):
        grey *= 1 - 0.2 * (np.abs(columns - centre[1] - slope * (rows - centre[0])) < 0.006)
    return (grey[..., None] * [1, 0.6, 0.2] * within(0.5, 0.625, 0.5)[..., None]).astype(np.uint8)


def bright(images):
    return images[:, :1] > 0.65


@pytest.mark.parametrize("side", [250, 900])
@pytest.mark.parametrize(("centre", "diameter"), [((0.5, 0.6), 0.22), ((0.55, 0.3), 0.13), ((0.6, 0.9), 0.16)])
def test_the_crop_is_centred_on_the_disc_and_sized_by_it(side, centre, diameter):
    box = Finder(FUNDUS, bright).box(Scan(frame(side, centre, diameter)))
    np.testing.assert_allclose(box_centre(box) / side, centre, atol=0.02)
    np.testing.assert_allclose(box_sides(box) / side, 2 * diameter, rtol=0.15)


def test_a_crop_is_left_whole_without_asking_the_network():
    at_the_rim = frame(400, (0.5, 0.25), 0.15)[130:270, 30:170]
    assert not is_whole_frame(at_the_rim) and not is_whole_frame(np.zeros((1, 1), np.uint8))
    assert Finder(FUNDUS, None).box(Scan(at_the_rim)) == whole_box((140, 140))


def test_the_user_can_overrule_the_guess():
    picture = frame(300, (0.5, 0.6), 0.15)
    assert Finder(FUNDUS, None, "cropped").box(Scan(picture)) == whole_box((300, 375))
    borderless = Finder(FUNDUS, bright, "whole").box(Scan(picture[90:240, 100:280]))
    np.testing.assert_allclose(box_centre(borderless), (60, 80), atol=5)


def test_a_network_that_finds_nothing_leaves_the_first_guess():
    box = Finder(FUNDUS, lambda images: images > 2).box(Scan(frame(300, (0.55, 0.3), 0.18)))
    np.testing.assert_allclose(box_centre(box), (165, 90), atol=8)


@pytest.mark.parametrize("centre", [(20, 70, 30), (62, 25, 60)])
def test_a_structure_is_found_in_a_volume_by_the_mean_crop(centre):
    millimetres = np.moveaxis(np.mgrid[:90, :100:2, :90:2], 0, -1)
    volume = (np.abs(millimetres - centre).max(axis=-1) < 15).astype(np.float32)

    box = Finder(HEART, None).box(Scan(volume, np.diag([1.0, 2, 2, 1])))
    assert volume.T[box].sum() == volume.sum()
    np.testing.assert_allclose(box_sides(box) * [2, 2, 1], 40, atol=5)


def test_an_endless_search_is_refused():
    with pytest.raises(ValueError, match="check the spacing"):
        Finder(HEART, None).box(Scan(np.zeros((40, 40, 40)), np.diag([100.0, 100, 100, 1])))


def test_the_match_is_pearsons_correlation():
    random = np.random.default_rng(0)
    image, template = random.normal(5, 2, (9, 12)), random.normal(size=(4, 5))
    expected = np.corrcoef(image[3:7, 2:7].ravel(), template.ravel())[0, 1]
    assert correlations(image, template)[3, 2] == pytest.approx(expected)
