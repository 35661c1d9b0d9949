from pathlib import Path

import numpy as np
import pytest

from edcp.errors import InputError
from edcp.imaging.channels import group_channels, read_channels, stacked
from edcp.imaging.preprocess import require_layout
from edcp.imaging.scan import Scan
from edcp.preprocessing import Preprocessing
from tests.imaging.dicom.made import PLANES, save, slices

NAMES = ("t1", "t1ce", "t2", "flair")
VOLUME = np.random.default_rng(0).random((4, 5, 6))


def grouped(stems, names=NAMES):
    groups, others = group_channels(list(map(Path, stems)), names)
    return [(group.name, group.problem or [stems[at] for at in group.members]) for group in groups], others


@pytest.mark.parametrize(
    ("name", "stems"),
    [
        ("a_0001", ["a_0001_0000", "a_0001_0001", "a_0001_0002", "a_0001_0003"]),
        ("t1_7", ["t1_7_t1", "t1_7_t1ce", "t1_7_t2", "t1_7_flair"]),
        ("B-1-000", ["B-1-000-t1n", "B-1-000-t1c", "B-1-000-t2w", "B-1-000-t2f"]),
        ("", ["p/T1", "p/T1GD", "p/T2", "p/FLAIR"]),
    ],
)
def test_files_take_the_order_of_the_channels(name, stems):
    assert grouped([*sorted(stems), f"{name}_seg"]) == ([(name, stems)], [4])


def test_the_longest_name_wins_and_folders_keep_cases_apart():
    stems = ["x/a_t1", "x/a_post_t1", "y/a_t1", "y/a_post_t1"]
    assert grouped(stems, ("t1", "post_t1")) == ([("a", stems[:2]), ("a", stems[2:])], [])


@pytest.mark.parametrize(
    ("endings", "problem"),
    [
        ("t1ce t2 flair", "no file for t1 (_0000)"),
        ("t1 t1n t1ce t2 flair", "several files for t1: a_t1, a_t1n"),
        ("0000 0001 0002 0003 0004", "a_0004 is a channel too many"),
    ],
)
def test_a_missing_or_doubled_sequence_is_a_problem(endings, problem):
    [(_, found)], _ = grouped([f"a_{ending}" for ending in endings.split()])
    assert problem in found


def test_numbered_patients_are_no_channels_of_a_model_with_one():
    assert grouped(["a_0000", "p_0001", "p_0002"], ["ct"]) == ([("a", ["a_0000"])], [1, 2])


def test_stacking_keeps_each_channel():
    scans = [Scan(array, np.eye(4)) for array in (VOLUME, (9 * VOLUME).astype(np.int16))]
    assert np.array_equal(stacked(scans, ["a", "b"]).array, np.stack([scan.array for scan in scans], axis=-1))


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (Scan(VOLUME[1:], np.eye(4)), "grid of a"),
        (Scan(VOLUME + 1, np.diag([2.0, 1, 1, 1])), "grid of a"),
        (Scan(VOLUME.copy(), np.eye(4)), "same values as a"),
        (Scan(np.ones((4, 5, 6, 2)), np.eye(4)), "one channel"),
    ],
)
def test_a_channel_that_does_not_fit_is_named(other, cause):
    with pytest.raises(InputError, match=f"^b: .*{cause}"):
        stacked([Scan(VOLUME, np.eye(4)), other], ["a", "b"])


@pytest.mark.parametrize(
    ("settings", "allowed"),
    [
        ({"layout": "picture"}, True),
        ({"layout": "slices"}, True),
        ({"layout": "volume"}, True),
        ({"layout": "volume", "channels": 3}, False),
        ({"layout": "volume", "channels": 3, "repeat_grey": True}, True),
        ({"layout": "slices", "repeat_grey": False}, False),
        ({"layout": "slices", "channel_names": NAMES[:3]}, False),
        ({"layout": "slices", "channels": 4}, False),
        ({"layout": "picture", "channels": 2}, False),
    ],
)
def test_one_channel_fills_only_a_network_made_for_grey_or_colour(settings, allowed):
    scan = Scan(VOLUME[0]) if settings["layout"] == "picture" else Scan(VOLUME, np.eye(4))
    if allowed:
        require_layout(scan, Preprocessing(**settings))
    else:
        with pytest.raises(ValueError, match="has 1 channel, but"):
            require_layout(scan, Preprocessing(**settings))


def test_one_file_that_holds_a_sequence_twice_is_refused_unless_both_are_blank():
    settings = Preprocessing(layout="volume", size=(4, 4, 4), channel_names=("t1", "t2", "flair"))
    values = np.random.default_rng(0).random((4, 4, 4, 2))
    with pytest.raises(ValueError, match="t1 and flair hold the same values"):
        require_layout(Scan(values[..., [0, 1, 0]], np.eye(4)), settings)
    require_layout(Scan(values[..., [0, 1, 0]] * [0, 1, 0], np.eye(4)), settings)


@pytest.mark.parametrize("count", [1, 5])
def test_dicom_channels_of_two_patients_are_refused(tmp_path, count):
    for name, planes, patient in [("t1", PLANES, "A"), ("t2", PLANES[5:], "B"), ("same", PLANES[5:], "A")]:
        save(slices(planes[:count], PatientID=patient), tmp_path / name)
    layout = "picture" if count == 1 else "volume"
    assert len(read_channels([tmp_path / "t1", tmp_path / "same"], layout).channels) == 2
    with pytest.raises(InputError, match="t2: has another PatientID"):
        read_channels([tmp_path / "t1", tmp_path / "t2"], layout)
