import gc
import json
import os
import shutil
import sqlite3
import threading
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from edcp.files import file_digest
from edcp.inference.resuming import Checkpoint
from edcp.segmenting import cases
from edcp.segmenting.ledger import Ledger
from edcp.segmenting.run import segment
from tests.segmenting.samples import ADAPTING, SOURCE, eye, masks, summary, write_picture


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


@contextmanager
def copies_after_every_change(folder, copies):
    """Each copy is what a kill at that moment would have left."""
    lock, seen = threading.RLock(), []

    def copy():
        now = {path: path.stat().st_mtime_ns for path in folder.rglob("*") if ".partial" not in path.name}
        now = {path: (time, path.read_bytes()) for path, time in now.items() if path.is_file()}
        if now not in seen:
            seen.append(now)
            shutil.copytree(folder, copies / f"{len(seen):03}", ignore=shutil.ignore_patterns(".partial*"))

    def followed_by_a_copy(change):
        def changing(*arguments, **settings):
            with lock:
                change(*arguments, **settings)
                copy()

        return changing

    @contextmanager
    def transaction(ledger, real=Ledger._changing):
        with lock:
            with real(ledger) as database:
                yield database
            copy()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Checkpoint, "due", True)
        patch.setattr(Ledger, "_changing", transaction)
        for name in ("replace", "unlink"):
            patch.setattr(Path, name, followed_by_a_copy(getattr(Path, name)))
        yield


@pytest.mark.parametrize("with_state", [True, False])
@pytest.mark.parametrize("start", ["empty", "overwrite empty", "overwrite same", "overwrite other", "masks deleted"])
def test_a_call_that_is_killed_at_any_point_ends_as_an_unbroken_one(tmp_path, model, noise, start, with_state):
    work, copies, scans = tmp_path / "work", tmp_path / "copies", noise[:2]
    state = work / "state" if with_state else None
    options = replace(SOURCE, method="tent", method_options={"learning_rate": 0.1}, state=state, overlays=with_state)
    options = replace(options, probabilities=start == "overwrite same" and not with_state)
    if "empty" not in start:
        segment(model, scans, work / "out", SOURCE if "other" in start else options)
    for mask in work.glob("out/*_mask.png") if start == "masks deleted" else ():
        mask.unlink()
    options = replace(options, overwrite="overwrite" in start)
    with copies_after_every_change(work, copies):
        segment(model, scans, work / "out", options)
    unbroken = contents(work)
    *killed, _finished = sorted(copies.iterdir())
    assert len(killed) >= 10
    for copy in killed:
        shutil.rmtree(work)
        copy.rename(work)
        assert not segment(model, scans, work / "out", options).problems
        assert contents(work) == unbroken, copy.name


def break_off_at(number, monkeypatch, *call):
    def write_mask(labels, scan, path, real=cases.write_mask):
        if f".{number}_mask" in path.name:
            raise KeyboardInterrupt
        real(labels, scan, path)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Checkpoint, "due", True)
        patch.setattr(cases, "write_mask", write_mask)
        segment(*call)


def test_a_finished_overwrite_starts_anew(tmp_path, model, noise):
    options = replace(SOURCE, overwrite=True)
    assert [segment(model, noise, tmp_path / "out", options).segmented for _ in range(2)] == [6, 6]


def test_another_call_into_the_folder_neither_takes_nor_spoils_a_broken_calls_state(
    tmp_path, model, noise, monkeypatch
):
    for scans in (noise[:4], noise[4:]):
        segment(model, scans, tmp_path / "unbroken", ADAPTING)
    break_off_at(2, monkeypatch, model, noise[:4], tmp_path / "out", ADAPTING)
    segment(model, noise[4:], tmp_path / "out", ADAPTING)
    assert segment(model, noise[:4], tmp_path / "out", ADAPTING) == (2, 2, [])
    assert masks(tmp_path / "out") == masks(tmp_path / "unbroken")


def as_version_1(folder, resume_name=""):
    """Masks without marks, their digests in a log, and entries of seven fields."""
    log, digests = "", {}
    for mask in folder.glob("*_mask.png"):
        Image.fromarray(np.array(Image.open(mask))).save(mask, compress_level=1)
        digests[mask.name] = file_digest(mask)
        log += "\n" + json.dumps([mask.name, digests[mask.name]])
    (folder / ".edcp.written").write_text(log + '\n["cut short", "ab')
    with closing(sqlite3.connect(folder / ".edcp.sqlite")) as database:
        for key, text in database.execute("SELECT key, entry FROM entries").fetchall():
            entry = dict(list(json.loads(text).items())[:7])
            entry["digests"] = {"mask": digests[entry["row"]["mask"]]} if entry["row"] else {}
            database.execute("UPDATE entries SET entry = ? WHERE key = ?", [json.dumps(entry), key])
        database.executescript(
            "DROP TABLE unmarked; DROP TABLE overwriting; DROP TABLE left_out; PRAGMA user_version=1"
        )
    for state in folder.glob(".resume.*"):
        state.rename(folder / resume_name)


def test_an_interrupted_folder_of_version_1_goes_on(tmp_path, model, noise, monkeypatch):
    out = tmp_path / "out"
    segment(model, noise, tmp_path / "unbroken", ADAPTING)
    break_off_at(3, monkeypatch, model, noise, out, ADAPTING)
    write_picture(out / "3_mask.png")  # written, but not yet in the ledger
    as_version_1(out, f".resume.{file_digest(model)[:12]}.vptta.0.safetensors")
    assert segment(model, noise, out, ADAPTING) == (3, 3, [])
    assert summary(out) == summary(tmp_path / "unbroken")
    assert [name for name in os.listdir(out) if name.startswith((".edcp", ".resume"))] == [".edcp.sqlite"]  # noqa: PTH208


@pytest.mark.parametrize("migrated", [False, True])
def test_unmarked_masks_are_known_by_their_folders_record(tmp_path, model, noise, migrated):
    old = tmp_path / "old"
    segment(model, noise[:3], old, SOURCE)
    as_version_1(old)
    if migrated:
        assert segment(model, noise[:3], old, SOURCE) == (0, 3, [])
    (old / "1_mask.png").rename(old / "1_gt.png")
    write_picture(old / "2_mask.png", eye()[::2, ::3])
    segment(model, [*noise[:3], old], tmp_path / "out", replace(SOURCE, references=old))
    assert [bool(row["reference"]) for row in summary(tmp_path / "out")] == [False, False, True]


def test_a_broken_call_leaves_no_thread_for_the_collector_to_join(tmp_path, model, noise, monkeypatch):
    before = set(threading.enumerate())
    gc.disable()
    try:
        break_off_at(0, monkeypatch, model, noise, tmp_path / "out", SOURCE)
        assert set(threading.enumerate()) <= before
    finally:
        gc.enable()
