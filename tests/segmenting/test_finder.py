import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from edcp.imaging.geometry import box_centre, box_sides, whole_box
from edcp.imaging.scan import Scan
from edcp.preprocessing import Preprocessing
from edcp.segmenting.disc import outlines_an_edge
from edcp.segmenting.finder import Finder
from edcp.segmenting.matching import correlations
from edcp.segmenting.measures import region_sizes
from edcp.tasks import TASKS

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


def found(picture):
    finder = Finder(FUNDUS, bright)
    box = finder.box(shown := finder.shown(Scan(picture)))
    return box, shown.array[box]


@pytest.mark.parametrize("surround", [0, 200, 255])
@pytest.mark.parametrize("ink", [None, "white", "yellow"])
def test_writing_and_the_surround_do_not_move_the_crop(surround, ink):
    clean = frame(600, (0.55, 0.25), 0.15)
    image = Image.fromarray(np.where(clean.any(axis=-1, keepdims=True), clean, np.uint8(surround)))
    for place in ((5, 5), (450, 520)) if ink else ():
        ImageDraw.Draw(image).text(place, "DOE, JANE\n2024-03-15", ink, ImageFont.load_default(28), stroke_width=1)
    if ink == "yellow":
        ImageDraw.Draw(image).rectangle((500, 20, 740, 110), "white")
    box, crop = found(np.asarray(image))
    np.testing.assert_allclose(box_centre(box), box_centre(found(clean)[0]), atol=3)
    np.testing.assert_allclose(box_sides(box), box_sides(found(clean)[0]), rtol=0.05)
    assert crop[..., 2].max() < 100


@pytest.mark.parametrize(
    ("colour", "margins", "noise", "in_corners"),
    [
        ((10, 20, 110), 20, 0, True),
        ((0, 90, 90), 20, 0, True),
        ((238, 236, 230), 20, 5, True),
        ((255, 255, 255), ((100, 620), (70, 70)), 0, False),
        ((200, 200, 200), ((0, 0), (250, 0)), 0, False),
    ],
    ids=["navy", "teal", "scanned paper", "on a page", "beside a panel"],
)
def test_a_frame_is_found_in_what_it_was_set_in(colour, margins, noise, in_corners):
    clean, margins = frame(600, (0.55, 0.25), 0.15), np.broadcast_to(margins, (2, 2))
    kept = np.pad(clean.any(axis=-1) | (not in_corners), margins)[..., None]
    ground = np.random.default_rng(0).normal(colour, noise, (*kept.shape[:2], 3)).clip(0, 255).astype(np.uint8)
    box, _ = found(np.where(kept, np.pad(clean, [*margins, (0, 0)]), ground))
    np.testing.assert_allclose(box_centre(box) - margins[:, 0], box_centre(found(clean)[0]), atol=5)
    np.testing.assert_allclose(box_sides(box), box_sides(found(clean)[0]), rtol=0.15)


def spoked(disc_radius, brightness=80, depth=0.3):
    """Retina up to the corners, with a central disc from which vessels run, and the disc's labels."""
    down, across = np.mgrid[-200:200, -200:200] / disc_radius
    distance, angle = np.hypot(down, across), np.arctan2(down, across)
    vessels = distance * np.abs(np.sin(4 * angle)) / 4 < 0.05
    grey = (110 + brightness * (distance < 1)) * (1 - depth * vessels)
    return (grey[..., None] * [1, 0.6, 0.2]).astype(np.uint8), (distance < 1).astype(np.uint8) + (distance < 0.5)


def test_a_frame_with_lit_corners_is_told_from_a_crop_by_its_scale():
    (wide, labels), (crop, _) = spoked(40), spoked(110)
    assert Finder(FUNDUS, None).box(Scan(crop)) == whole_box((400, 400))
    np.testing.assert_allclose(box_sides(Finder(FUNDUS, bright).box(Scan(wide))), 160, rtol=0.15)
    assert outlines_an_edge(wide, labels > 0) and not outlines_an_edge(wide, spoked(110)[1] > 0)


def test_only_a_disc_has_a_ratio():
    def ratio(picture, labels):
        return region_sizes(labels, Scan(picture), TASKS["fundus"])["vertical_cup_to_disc_ratio"]

    picture, labels = spoked(60)
    assert ratio(picture, labels) == ratio(picture[..., 1] / 255, labels) == pytest.approx(0.5, abs=0.02)
    noise = np.random.default_rng(0).integers(0, 256, picture.shape, np.uint8)
    for other in (spoked(60, brightness=0)[0], spoked(60, depth=0)[0], noise, picture * 0):
        assert ratio(other, labels) is None
    assert ratio(picture * (labels > 0)[..., None], labels) is None
    assert ratio(picture, np.roll(labels, 120, axis=0)) is None and ratio(picture, labels * 0) is None


@pytest.mark.parametrize("shape", [(1, 1), (1, 900), (3, 2, 3), (50, 60, 3)])
def test_a_picture_of_any_shape_is_searched_and_measured(shape):
    scan = Scan(np.random.default_rng(0).integers(0, 256, shape, np.uint8))
    assert box_sides(Finder(FUNDUS, bright, "whole").box(scan)).min() >= 1
    assert box_sides(found(scan.array)[0]).min() >= 1
    assert region_sizes(np.ones(scan.shape, np.uint8), scan, TASKS["fundus"])["vertical_cup_to_disc_ratio"] is None


def test_a_crop_is_left_whole_without_asking_the_network():
    at_the_rim = frame(400, (0.5, 0.25), 0.15)[130:270, 30:170]
    assert Finder(FUNDUS, None).box(Scan(np.zeros((1, 1), np.uint8))) == whole_box((1, 1))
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
