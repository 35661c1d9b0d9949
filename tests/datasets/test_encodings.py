import itertools

import numpy as np
import pytest
from scipy import ndimage

from edcp.datasets.manifests.encodings import canonical_labels
from edcp.errors import InputError
from edcp.tasks import TASKS

FUNDUS = TASKS["fundus"]
GREYS = {None: (0, 1, 2), "vptta": (255, 128, 0), "riga": (0, 255, 128), "rising": (0, 128, 255)}


@pytest.mark.parametrize(("stored", "stated"), list(itertools.product(GREYS, GREYS)))
def test_only_the_right_encoding_is_accepted(disc, stored, stated):
    values = np.uint8(GREYS[stored])[disc]
    if stored == stated:
        assert np.array_equal(canonical_labels(values, stated, FUNDUS), disc)
    else:
        with pytest.raises(InputError, match=f"fits the encoding {stored}" if stored else "0 background, 1 rim"):
            canonical_labels(values, stated, FUNDUS)


@pytest.mark.parametrize("encoding", ["vptta", "riga", "rising"])
def test_blurred_edges_leave_no_false_cup(disc, encoding):
    labels = canonical_labels(ndimage.gaussian_filter(np.uint8(GREYS[encoding])[disc], 1), encoding, FUNDUS)
    assert np.mean(labels == disc) > 0.95
    assert not (labels == 2)[~ndimage.binary_dilation(disc == 2)].any()


def test_a_cup_may_poke_out_of_the_disc_or_be_missing(disc):
    poking = disc.copy()
    poking[20:28, 24:43] = 2
    for labels in (poking, disc.clip(0, 1)):
        assert np.array_equal(canonical_labels(np.uint8([255, 128, 0])[labels], "vptta", FUNDUS), labels)


def test_a_patch_of_another_grey_is_not_blur(disc):
    values = np.uint8([255, 128, 0])[disc]
    values[2:8, 2:8] = 200
    with pytest.raises(InputError, match="unknown labels 200"):
        canonical_labels(values, "vptta", FUNDUS)


def test_an_empty_fundus_mask_is_refused():
    with pytest.raises(InputError, match="empty mask"):
        canonical_labels(np.zeros((8, 8), np.uint8), None, FUNDUS)


def test_label_map_renames_and_merges():
    values = np.array([0, 3, 700, 1]).reshape(1, 2, 2)
    assert canonical_labels(values, "0=0, 3=4, 700=0, 1=1", TASKS["brats"]).ravel().tolist() == [0, 4, 0, 1]


@pytest.mark.parametrize(
    ("encoding", "cause"),
    [("grey", "neither"), ("1=1,1=2", "one label"), ("0=0,1=3", "task has only"), ("0=0", "unknown")],
)
def test_bad_label_maps_are_refused(encoding, cause):
    with pytest.raises(InputError, match=cause):
        canonical_labels(np.ones((2, 2, 2), np.uint8), encoding, TASKS["brats"])
