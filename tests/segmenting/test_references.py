import os
import shutil
import subprocess
import sys
import unicodedata
from dataclasses import replace

import pytest

from edcp.errors import InputError
from edcp.imaging.formats.dicom.files import Series
from edcp.segmenting.inputs import Input
from edcp.segmenting.left_out import LeftOut
from edcp.segmenting.outputs import Outputs
from edcp.segmenting.pairing.by_list import ByList
from edcp.segmenting.pairing.by_name import ByName
from edcp.segmenting.run import segment
from tests.segmenting.samples import SOURCE, eye, left_out, summary, write_picture

APART = unicodedata.normalize("NFD", "é")


def pairs(root, model, files, given, references):
    """Each scan that was segmented, and its reference. One that ends in ! holds labels."""
    for name in files.split():
        write_picture(root / f"{name.rstrip('!')}.png", eye() if name.endswith("!") else None)
    inputs = [root / name for name in given.split()]
    segment(model, inputs, root / "out", replace(SOURCE, references=root / references))
    rows = [(row["input"], row["reference"]) for row in summary(root / "out")]
    return dict(tuple(path.removeprefix(f"{root}/").removesuffix(".png") for path in row) for row in rows)


@pytest.mark.parametrize(
    ("files", "given", "references", "expected"),
    [
        ("s/A/1 s/B/1 s/A/2 t/B/1! t/A/2!", "s/A", "t", {"s/A/1": "", "s/A/2": "t/A/2"}),
        ("s/A/1 s/B/1 t/A/1! t/B/1!", "s/A/1.png s/B/1.png", "t", {"s/A/1": "t/A/1", "s/B/1": "t/B/1"}),
        ("s/1 s/A/1 t/A/1!", "s", "t", {"s/1": "", "s/A/1": "t/A/1"}),
        ("s/a_seg t/a_seg!", "s", "t", {"s/a_seg": "t/a_seg"}),
        ("s/a_seg s/a_seg_gt!", "s", "s", {"s/a_seg": "s/a_seg_gt"}),
        ("s/a s/a_seg! s/b_seg", "s s/b_seg.png", "s", {"s/a": "s/a_seg", "s/b_seg": ""}),
        ("s/a s/t/a! s/t/b!", "s", "s/t", {"s/a": "s/t/a"}),
        ("d/images/a d/masks/a!", "d/images", "d", {"d/images/a": "d/masks/a"}),
        (f"s/é t/{APART}_GT!", "s", "t", {"s/é": f"t/{APART}_GT"}),
        ("s/c_0000 s/d_0000 t/c! t/d! t/d_0000!", "s", "t", {"s/c_0000": "t/c", "s/d_0000": "t/d_0000"}),
        ("s/Case t/case!", "s", "t", {"s/Case": "t/case"}),
        ("s/A s/a t/a!", "s", "t", {"s/A": "", "s/a": "t/a"}),
        ("s/A s/a t/A! t/a!", "s", "t", {"s/A": "t/A", "s/a": "t/a"}),
        ("s/A s/a s/b t/a! t/b!", "s/A.png s/b.png", "t", {"s/A": "", "s/b": "t/b"}),
    ],
)
def test_a_scan_gets_its_own_mask_or_none(tmp_path, model, files, given, references, expected):
    assert pairs(tmp_path, model, files, given, references) == expected


@pytest.mark.parametrize(
    ("files", "references"),
    [
        ("s/A/1 s/B/1 t/1!", "t"),
        ("s/1 t/1! t/1_gt!", "t"),
        ("s/a s/a_seg t/a_seg!", "t"),
        ("s/a s/a_gt s/a_gt_gt!", "s"),
    ],
)
def test_a_doubtful_pairing_is_refused(tmp_path, model, files, references):
    with pytest.raises(InputError, match="could be"):
        pairs(tmp_path, model, files, "s", references)


def test_a_file_that_is_named_like_a_mask_of_nothing_is_a_problem(tmp_path, model):
    assert pairs(tmp_path, model, "s/a s/a_seg! s/b_seg", "s", "s") == {"s/a": "s/a_seg"}
    kinds = {name: kind for name, (kind, _) in left_out(tmp_path / "out").items()}
    assert kinds == {"b_seg.png": "problem", "a_seg.png": "note"}


@pytest.mark.parametrize("references", ["truth", "truth/list.csv"])
def test_a_copy_of_our_mask_is_no_reference_until_it_is_corrected(tmp_path, model, noise, references):
    segment(model, noise[:2], tmp_path / "first", SOURCE)
    write_picture(tmp_path / "truth/1.png", eye()[::2, ::3])
    shutil.move(tmp_path / "first/0_mask.png", tmp_path / "truth/0.png")
    shutil.rmtree(tmp_path / "first")
    (tmp_path / "truth/list.csv").write_text("image,mask\n../in/0.png,0.png\n../in/1.png,1.png\n../in/2.png,\n")
    segment(model, noise[:3], tmp_path / "out", replace(SOURCE, references=tmp_path / references))
    assert [bool(row["disc_dice"]) for row in summary(tmp_path / "out")] == [False, True, False]
    assert "edcp wrote" in left_out(tmp_path / "out")["0.png"][1]


def test_scores_go_when_their_reference_does(tmp_path, model):
    pairs(tmp_path, model, "s/a s/b s/c t/a! t/b! t/c!", "s", "t")
    (tmp_path / "t/a.png").unlink()
    (tmp_path / "t/b.png").write_bytes(b"damaged")
    assert pairs(tmp_path, model, "", "s", "t") == {"s/a": "", "s/b": "", "s/c": "t/c"}
    assert [bool(row["cup_hd95"]) for row in summary(tmp_path / "out")] == [False, False, True]


def test_two_series_of_a_folder_never_share_a_mask(tmp_path):
    folder, listing = tmp_path / "s/ct", tmp_path / "list.csv"
    items = [Input(folder, "ct", Series((folder / f"{uid}-1", folder / f"{uid}-2"), uid)) for uid in "12"]
    mask = write_picture(tmp_path / "t/ct.png")
    with pytest.raises(InputError, match="could belong"):
        ByName(mask.parent, [folder]).pair(items, Outputs(), LeftOut())
    listing.write_text("image,mask\ns/ct,t/ct.png\n")
    with pytest.raises(InputError, match="several scans"):
        ByList(listing).pair(items, Outputs(), LeftOut())
    listing.write_text("image,mask\ns/ct/2-2,t/ct.png\n")
    assert list(ByList(listing).pair(items, Outputs(), LeftOut()).values()) == [None, mask]


def test_a_listed_name_is_found_in_an_ascii_locale(tmp_path):
    (tmp_path / "é.png").touch()
    script = r"import pathlib, edcp.datasets.manifests.table as t; t.cell_path('\xe9.png', pathlib.Path(FOLDER)).stat()"
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0"}
    subprocess.run([sys.executable, "-c", script.replace("FOLDER", repr(str(tmp_path)))], env=ascii_only, check=True)
