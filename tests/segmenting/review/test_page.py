from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from edcp import save_model
from edcp.errors import InputError
from edcp.segmenting.review import artist, listing
from edcp.segmenting.run import segment
from tests.imaging.dicom.made import enhanced, item, save, slices
from tests.segmenting.review.pages import REVIEWING, cases_of, filled, pixels, write_volume
from tests.segmenting.samples import PICTURES, SOURCE, eye, masks, summary, thresholds, write_picture


@pytest.fixture
def drawn(monkeypatch):
    """Gains an item for each card that is drawn."""
    calls, card_of = [], artist.card_of
    monkeypatch.setattr(artist, "card_of", lambda *given: calls.append(1) or card_of(*given))
    return calls


def pictured(folder):
    return {name for name, case in cases_of(folder).items() if "slices" in (case["card"] or ())}


def test_no_scan_is_shown_unless_asked_for(tmp_path, model, noise):
    out = tmp_path / "out"
    segment(model, noise[:2], out, SOURCE)
    assert not (out / "review.html").exists()
    segment(model, noise[:2], out, REVIEWING)
    segment(model, noise[2:3], out, SOURCE)
    assert set(cases_of(out)) == {"0", "1", "2"} and pictured(out) == {"0", "1"}


def test_a_page_made_in_parts_is_that_of_one_call_and_nothing_is_drawn_twice(tmp_path, model, noise, drawn):
    for part, options in ((noise[:2], SOURCE), (noise[2:4], REVIEWING), (noise[4:], REVIEWING), (noise, REVIEWING)):
        segment(model, part, tmp_path / "parts", options)
    assert len(drawn) == len(noise)
    segment(model, noise, tmp_path / "whole", REVIEWING)
    assert list(cases_of(tmp_path / "parts").items()) == list(cases_of(tmp_path / "whole").items())


def test_an_interrupted_page_keeps_what_was_drawn(tmp_path, model, noise, monkeypatch, drawn):
    def stopping(cards, *_):
        yield from [next(cards), next(cards)]
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("edcp.segmenting.review.page.progress", stopping)
        segment(model, noise, tmp_path / "out", REVIEWING)
    assert len(pictured(tmp_path / "out")) == 2
    assert segment(model, noise, tmp_path / "out", REVIEWING).already_done == len(pictured(tmp_path / "out")) == 6


def test_the_outlines_are_those_of_the_mask_the_reference_and_an_unadapted_call(tmp_path, model):
    blocks = np.random.default_rng(0).integers(0, 16, (4, 4), np.uint8) ** 2
    scan = write_picture(tmp_path / "in/a.png", blocks.repeat(8, 0).repeat(8, 1))
    write_picture(tmp_path / "truth/a.png", truth := eye()[::2, ::3])
    adapting = replace(REVIEWING, method="norm", method_options={"share": 1}, references=tmp_path / "truth")
    segment(model, [scan], tmp_path / "out", adapting)
    segment(model, [scan], tmp_path / "plain", SOURCE)
    assert masks(tmp_path / "out") != masks(tmp_path / "plain")
    mask, unadapted = (np.array(Image.open(tmp_path / f"{name}/a_mask.png")) for name in ("out", "plain"))
    outlines = cases_of(tmp_path / "out")["a"]["card"]["slices"][0]["outlines"]
    for layer, labels in {"mask": mask, "unadapted": unadapted, "reference": truth}.items():
        assert np.mean(sum(filled(path, (32, 32)) for path in outlines[layer]) == labels) > 0.99


def test_the_worst_come_first_by_their_true_dice_or_else_their_mark_and_estimate(tmp_path, model, noise):
    segment(model, [*noise, write_picture(tmp_path / "clear.png")], tmp_path / "out", REVIEWING)
    rows = sorted(summary(tmp_path / "out"), key=lambda row: (row["review"] != "True", float(row["quality"])))
    assert [case["input"] for case in cases_of(tmp_path / "out").values()] == [row["input"] for row in rows]
    for name, shift in {"a": 2, "b": 9, "c": 5}.items():
        write_picture(tmp_path / f"eyes/{name}.png")
        write_picture(tmp_path / f"truth/{name}.png", np.roll(eye(), shift, 0))
    segment(model, [tmp_path / "eyes"], tmp_path / "scored", replace(REVIEWING, references=tmp_path / "truth"))
    assert list(cases_of(tmp_path / "scored")) == ["b", "c", "a"]


def test_a_changed_mask_or_scan_gets_a_new_picture_and_loses_its_decision(tmp_path, model, noise):
    out = tmp_path / "out"
    segment(model, noise, out, REVIEWING)
    before = cases_of(out)
    write_picture(noise[0])
    write_picture(out / "1_mask.png", np.zeros((32, 32), np.uint8))
    noise[2].unlink()
    (out / "3_mask.png").unlink()
    segment(model, noise[:2], out, REVIEWING)
    after = cases_of(out)
    for changing in ("review_id", "card"):
        assert {name for name in after if after[name][changing] != before[name][changing]} == {"0", "1"}
    assert after["1"]["card"]["slices"][0]["outlines"]["mask"] == ["", ""]
    assert (after["1"]["stale"], after["2"]["stale"]) == ("the mask has changed", "the input is gone")


def test_a_case_that_cannot_be_drawn_says_why_until_it_can(tmp_path, model, noise):
    out, other = tmp_path / "out", tmp_path / "other.safetensors"
    save_model(thresholds(), other, PICTURES.sized(16))
    segment(other, noise[:1], out, SOURCE)
    segment(model, noise[1:3], out, SOURCE)
    write_picture(noise[1])
    segment(model, noise[2:3], out, REVIEWING)
    assert "another model" in cases_of(out)["0"]["card"]["problem"]
    assert "has changed" in cases_of(out)["1"]["card"]["problem"]
    segment(other, noise[:1], out, REVIEWING)
    assert pictured(out) == {"0", "2"}


def test_a_file_of_the_users_is_not_replaced(tmp_path, model, noise):
    (page := tmp_path / "review.html").write_text("mine")
    with pytest.raises(InputError, match="not as edcp wrote it"):
        segment(model, noise, tmp_path, REVIEWING)
    assert not masks(tmp_path)
    segment(model, noise, tmp_path, SOURCE)
    assert page.read_text() == "mine"


def test_the_volumes_of_a_large_folder_share_their_slices(tmp_path, monkeypatch):
    model, volume = write_volume(tmp_path)
    monkeypatch.setattr(listing, "WORST", 1)
    monkeypatch.setattr(listing, "SHARED_PICTURES", 16)
    counts = []
    for name in "abcd":
        (tmp_path / f"{name}.nii").write_bytes(volume.read_bytes())
        segment(model, [tmp_path / f"{name}.nii"], tmp_path / "out", REVIEWING)
        counts.append([len(case["card"]["slices"]) for case in cases_of(tmp_path / "out").values()])
    assert counts == [[9], [9, 8], [9, 4, 4], [9, 4, 4, 4]]


def test_dicom_scans_that_share_a_folder_or_a_file_each_show_their_own_picture(tmp_path):
    model, _ = write_volume(tmp_path)
    planes = np.zeros((4, 3, 32, 32), np.uint16)
    for number, scan in enumerate(planes):
        scan[:, 8 * number : 8 * number + 8, 8:24] = 1000

    def echo(frame):
        return {"MREchoSequence": [item(EffectiveEchoTime=10 + frame // 3)]}

    echoes = enhanced(np.concatenate(planes[2:]), [0, 2, 4] * 2, echo, [1, 0, 0, 0, 1, 0])
    save(
        [*slices(planes[0], SeriesInstanceUID="1.1"), *slices(planes[1], SeriesInstanceUID="1.2"), echoes],
        tmp_path / "in",
    )
    segment(model, [tmp_path / "in"], tmp_path / "out", REVIEWING)
    cards = [case["card"] for case in cases_of(tmp_path / "out").values()]
    assert len(cards) == 4
    for card in cards:
        shown = card["slices"][0]
        assert ((pixels(shown["pictures"][0]) > 127) == filled(shown["outlines"]["mask"][0], card["shape"])).all()
