"""Processed cases: one HDF5 file for each domain, the same bytes for the same input."""

from pathlib import Path
from typing import TYPE_CHECKING, Self

import h5py
import numpy as np

from edcp.datasets.manifests.rows import Compressed, Rows, compressed, write_rows
from edcp.errors import InputError, blamed_on
from edcp.files import written_whole
from edcp.imaging.geometry import Box
from edcp.imaging.preprocess import process_case
from edcp.parallel import in_parallel
from edcp.tasks import Task

if TYPE_CHECKING:
    from edcp.datasets.manifests.manifest import Case

VERSION = 1


def write_store(cases: "list[Case]", task: Task, path: Path, workers: int = 1) -> None:
    """Preprocess the cases on `workers` threads, holding only a few in memory."""

    def prepare(case: "Case") -> tuple[dict[str, np.ndarray | Compressed], dict[str, object]]:
        processed = process_case(case.image, case.mask, task, case.channels)
        arrays = {"images": processed.images, "labels": processed.labels}
        # Slices are mostly empty and shrink several times; photographs would only become slower to read.
        sliced = task.preprocessing.layout == "slices"
        notes: dict[str, object] = {"spacing": processed.spacing, "has_sequences": processed.has_sequences}
        return {name: compressed(array) if sliced else array for name, array in arrays.items()}, notes

    prepared = in_parallel(prepare, cases, "Preprocessing", workers)
    # Given a name and not an open file, HDF5 crashes the process when the disk fills up.
    with written_whole(Path(path)) as partial, partial.open("r+b") as opened, h5py.File(opened, "w") as file:
        file.attrs["version"] = VERSION
        file["names"] = np.array([case.name for case in cases], h5py.string_dtype())
        file["patients"] = np.array([case.patient for case in cases], h5py.string_dtype())
        for index, (arrays, notes) in enumerate(prepared):
            group = file.create_group(f"cases/{index}")
            for name, array in arrays.items():
                write_rows(group, name, array)
            group.attrs.update({name: note for name, note in notes.items() if note})


class CaseStore:
    """Reads cases by name, and only the rows that are asked for."""

    def __init__(self, path: Path) -> None:
        self._arrays: dict[tuple[str, str], Rows] = {}
        try:
            self._file = h5py.File(path, "r", locking=False)
        except OSError as error:
            raise InputError(f"{path}: cannot be read as processed cases ({error})") from error
        version = self._file.attrs.get("version")
        if version != VERSION:
            self.close()
            raise InputError(f"{path}: holds processed cases of version {version}; this edcp reads version {VERSION}")
        self._path = path
        self.names: list[str] = self._file["names"].asstr()[:].tolist()
        self._patients: list[str] = self._file["patients"].asstr()[:].tolist()
        self._indices = {name: index for index, name in enumerate(self.names)}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._arrays.clear()
        self._file.close()

    def patient(self, name: str) -> str:
        return self._patients[self._index(name)]

    def spacing(self, name: str) -> tuple[float, ...] | None:
        """Millimetres on the processed grid, for each axis of the scored array. Pictures have none."""
        spacing = self._file[f"cases/{self._index(name)}"].attrs.get("spacing")
        return None if spacing is None else tuple(spacing.tolist())

    def has_sequences(self, name: str) -> bool:
        return "has_sequences" in self._file[f"cases/{self._index(name)}"].attrs

    def shape(self, name: str) -> tuple[int, ...]:
        """(N, C, *size)"""
        return self._array(name, "images").shape

    def length(self, name: str) -> int:
        return self._array(name, "labels").shape[0]

    def images(self, name: str, rows: slice = slice(None), out: np.ndarray | None = None) -> np.ndarray:
        """float32 (N, C, *size)"""
        with blamed_on(self._path):
            return self._array(name, "images").read(rows, out)

    def labels(self, name: str, rows: slice = slice(None), out: np.ndarray | None = None) -> np.ndarray:
        """uint8 (N, *size)"""
        with blamed_on(self._path):
            return self._array(name, "labels").read(rows, out)

    def patch(self, name: str, row: int, box: Box) -> tuple[np.ndarray, np.ndarray]:
        """The image (C, *sides) and labels (*sides) of a box in one row."""
        with blamed_on(self._path):
            return self._array(name, "images").part(row, box), self._array(name, "labels").part(row, box)

    def _array(self, name: str, kind: str) -> Rows:
        if (name, kind) not in self._arrays:
            self._arrays[name, kind] = Rows(self._file[f"cases/{self._index(name)}/{kind}"])
        return self._arrays[name, kind]

    def _index(self, name: str) -> int:
        if name not in self._indices:
            raise InputError(f"{self._path}: holds no case named '{name}'")
        return self._indices[name]
