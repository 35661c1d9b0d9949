import itertools

import numpy as np
import pytest
from nibabel.orientations import apply_orientation, inv_ornt_aff

from edcp.imaging.scan import Scan
from edcp.segmenting.review.card import card_of
from edcp.segmenting.review.outlines import outline
from edcp.tasks import Task
from tests.segmenting.review.pages import filled, pixels

BLOB = Task(regions={"blob": [1]})


@pytest.mark.parametrize("seed", range(8))
def test_a_small_outline_encloses_just_its_pixels(seed):
    region = np.random.default_rng(seed).random((7, 9)) < 0.15 + seed / 10
    assert (filled(outline(region), region.shape) == region).all()


def test_a_long_outline_stays_within_a_pixel():
    distance = np.hypot(*np.indices((300, 320)) - 150)
    wrong = filled(outline((distance < 140) & (distance > 60)), distance.shape) != ((distance < 140) & (distance > 60))
    assert (np.minimum(abs(distance - 140), abs(distance - 60))[wrong] < 1).all()


def test_the_close_view_ignores_a_speck_that_the_picture_still_holds():
    labels = np.zeros((1500, 2000), np.uint8)
    labels[700:800, 1200:1300] = labels[10:13, 10:13] = 1
    card = card_of(Scan(labels * 200), {"mask": labels}, BLOB, 1)
    left, top, width, height = card["frames"]["close"]
    assert 1150 < left < 1200 < 1300 < left + width < 1350 and 650 < top < 700 < 800 < top + height < 850
    assert card["frames"]["pictured"] == [10, 10, left + width - 10, top + height - 10]


def test_an_empty_mask_of_a_blank_scan_shows_all_of_it():
    blank = np.zeros((20, 30, 100), np.int16)
    card = card_of(Scan(blank, np.eye(4)), {"mask": blank.astype(np.uint8)}, BLOB, 4)
    assert card["frames"]["close"] == card["frames"]["whole"] == [0, 0, 20, 30]
    assert len(card["slices"]) == 4


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
@pytest.mark.parametrize("direction", [1, -1])
def test_a_volume_is_shown_as_radiologists_see_it_however_it_is_stored(order, direction):
    labels = np.zeros((40, 30, 6), np.uint8)
    labels[30:36, 22:28, 1] = 1  # at the front, on the patient's right
    turn = np.array([order, [direction] * 3]).T
    stored, affine = apply_orientation(labels, turn), np.diag([1.0, 2, 3, 1]) @ inv_ornt_aff(turn, labels.shape)
    card = card_of(Scan(stored * 100.0, affine), {"mask": stored}, BLOB, 64)
    shown = card["slices"][card["first"]]
    left, top, *_ = card["frames"]["pictured"]
    inside = filled(shown["outlines"]["mask"][0], card["shape"])
    assert (np.argwhere(inside).min(axis=0) * [2, 1] + [top, left]).tolist() == [4, 4]
    assert ((pixels(shown["pictures"][0]) > 127) == inside).all()
    assert card["sides"] == "AR" and card["frames"]["whole"] == [0, 0, 40, 60]
    assert stored.take(shown["number"] - 1, order[2]).any()


def test_thick_slices_are_shown_as_they_were_acquired():
    labels = np.ones((5, 30, 40), np.uint8)
    card = card_of(Scan(labels, np.diag([6.0, 1, 1, 1])), {"mask": labels}, BLOB, 64)
    assert (card["sides"], card["depth"]) == ("SA", 5)


def test_few_slices_lie_in_the_structure_and_what_the_mask_missed():
    mask, reference = np.zeros((2, 16, 16, 200), np.uint8)
    mask[4:8, 4:8, 20:40] = mask[2:12, 2:12, 23] = reference[4:8, 4:8, 150:170] = 1
    card = card_of(Scan(mask, np.eye(4)), {"mask": mask, "reference": reference}, BLOB, 4)
    assert [each["number"] for each in card["slices"]] == [24, 36, 156, 166]
