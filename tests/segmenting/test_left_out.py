import os
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import SimpleITK

from edcp.errors import InputError
from edcp.segmenting.inputs import find_inputs
from edcp.segmenting.left_out import LeftOut
from edcp.segmenting.run import segment
from tests.segmenting.samples import SOURCE, left_out, write_picture


def test_every_file_is_segmented_or_listed_and_only_possible_scans_are_problems(tmp_path, model, monkeypatch):
    scans = write_picture(tmp_path / "in/a.png").parent
    for name in ("README", "a.json", "b.mgz", ".hidden.png"):
        (scans / name).write_text("some text")
    with zipfile.ZipFile(scans / "more.zip", "w") as archive:
        archive.write(scans / "a.png")
    (scans / "broken").symlink_to("nowhere"), (scans / "loop").symlink_to(scans), (scans / "empty.png").touch()
    os.mkfifo(scans / "pipe.png")
    write_picture(scans / "locked/c.png")

    def scandir(path, real=os.scandir):  # permissions would not stop root
        if Path(path).name == "locked":
            raise PermissionError(13, "Permission denied", path)
        return real(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", scandir)
        outcome = segment(model, [scans], tmp_path / "out", SOURCE)
    listed = left_out(tmp_path / "out")
    problems = {"b.mgz": "format", "broken": "broken link", "empty.png": "", "locked": "denied", "more.zip": "archive"}
    problems["pipe.png"] = "not an ordinary file"
    assert list(listed) == [*problems, ".hidden.png", "README", "a.json", "loop"]
    assert all((kind == "problem") == (name in problems) for name, (kind, _) in listed.items())
    assert all(cause in listed[name][1] for name, cause in problems.items())
    assert (outcome.segmented, len(outcome.problems)) == (1, 6)


def test_many_files_of_one_kind_do_not_drown_a_problem(tmp_path, model, noise, capsys):
    for number in range(200):
        (tmp_path / f"in/{number}.json").write_text("{}"), (tmp_path / f"in/{number}.xyz").write_text("?")
    (tmp_path / "in/z.png").write_bytes(noise[0].read_bytes()[:500])
    segment(model, [tmp_path / "in"], tmp_path / "out", SOURCE)
    said = capsys.readouterr().err
    assert "z.png" in said and "190 more" in said and "199 more" in said and len(said.splitlines()) < 20
    assert len(left_out(tmp_path / "out")) == 401


def test_a_file_stays_listed_until_it_is_mended(tmp_path, model, noise):
    noise[0].write_bytes(b"damaged")
    for scan in noise[:2]:
        segment(model, [scan], tmp_path / "out", SOURCE)
    assert list(left_out(tmp_path / "out")) == ["0.png"]
    segment(model, [write_picture(noise[0]).parent], tmp_path / "out", SOURCE)
    assert not (tmp_path / "out/left_out.csv").exists()


def test_a_folder_without_scans_says_what_it_holds(tmp_path, model):
    (tmp_path / "in").mkdir(), (tmp_path / "in/notes.txt").write_text("some text")
    with pytest.raises(InputError, match=r"no scan to segment.*\n.*notes.txt: not a scan"):
        segment(model, [tmp_path / "in"], tmp_path / "out", SOURCE)


@pytest.mark.parametrize("suffix", [".mhd", ".nhdr", ".hdr"])
def test_a_header_and_its_data_are_one_input(tmp_path, suffix):
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(np.ones((2, 3, 4), np.int16)), tmp_path / f"a{suffix}")
    (item,) = find_inputs([tmp_path], lambda _: "", others := LeftOut())
    assert (item.name, set(item.files), others.omissions) == ("a", set(tmp_path.iterdir()), {})


def test_the_model_and_its_state_may_lie_among_the_scans(tmp_path, model, noise):
    model, options = model.rename(tmp_path / "in/model"), replace(SOURCE, state=tmp_path / "in/state")
    assert [segment(model, [tmp_path / "in"], tmp_path / "in", options) for _ in range(2)] == [(6, 0, []), (0, 6, [])]
