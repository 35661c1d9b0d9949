import os
import resource
import sqlite3
import stat
from contextlib import closing, contextmanager

import h5py
import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file

from edcp import Task
from edcp.datasets.manifests.manifest import Case
from edcp.datasets.manifests.store import write_store
from edcp.errors import WriteError
from edcp.files import write_text, written_whole

VALUES = torch.zeros(100_000)


def with_hdf5(path):
    with path.open("r+b") as opened, h5py.File(opened, "w") as file:
        file["values"] = VALUES.numpy()


def with_torch(path):
    with path.open("wb") as file:
        torch.save(VALUES, file)


def with_sqlite(path):
    with closing(sqlite3.connect(path)) as database:
        database.execute("CREATE TABLE zeros AS SELECT zeroblob(400000)")


WRITERS = {
    "numpy": lambda path: np.savetxt(path, VALUES),
    "safetensors": lambda path: save_file({"values": VALUES}, path),
    "hdf5": with_hdf5,
    "torch": with_torch,
    "sqlite": with_sqlite,
}


@contextmanager
def little_room():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("library", WRITERS)
def test_a_failed_write_names_the_file_and_keeps_the_old_one(tmp_path, library):
    write_text(path := tmp_path / "result", "old")
    with pytest.raises(WriteError, match=f"cannot write {path}: "), little_room(), written_whole(path) as partial:
        WRITERS[library](partial)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


def test_a_store_of_many_small_cases_fails_cleanly(tmp_path):
    Image.fromarray(np.eye(64, dtype=np.uint8)).save(picture := tmp_path / "a.png")
    task = Task(regions={"organ": [1]}, preprocessing={"size": [64, 64], "channels": 1})
    cases = [Case(str(number), picture, picture, "A", "") for number in range(12)]
    with pytest.raises(WriteError, match=r"cases\.h5: File too large"), little_room():
        write_store(cases, task, tmp_path / "cases.h5", 1)


def test_a_file_in_a_folders_place_is_named(tmp_path):
    write_text(tmp_path / "out", "")
    with pytest.raises(WriteError, match="out is a file, not a folder"):
        write_text(tmp_path / "out/deeper/result", "")


def test_a_fault_of_the_program_is_not_blamed_on_the_disk(tmp_path):
    with pytest.raises(KeyError), written_whole(tmp_path / "result"):
        raise KeyError


@pytest.mark.parametrize("umask", [0o002, 0o022, 0o077])
def test_files_follow_the_umask(tmp_path, umask):
    before = os.umask(umask)
    try:
        with written_whole(tmp_path / "model") as partial:
            WRITERS["safetensors"](partial)
    finally:
        os.umask(before)
    assert stat.S_IMODE((tmp_path / "model").stat().st_mode) == 0o666 & ~umask
