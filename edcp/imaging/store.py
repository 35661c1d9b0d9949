"""Processed cases: one HDF5 file for each domain, the same bytes for the same input."""

from pathlib import Path
from typing import TYPE_CHECKING, Self

import h5py
import numpy as np

from edcp.errors import InputError
from edcp.files import written_whole
from edcp.imaging.parallel import map_ahead
from edcp.imaging.preprocess import process_case
from edcp.progress import progress
from edcp.tasks import Task

if TYPE_CHECKING:
    from edcp.datasets.manifest import Case

VERSION = 1


def write_store(cases: "list[Case]", task: Task, path: Path, workers: int = 1) -> None:
    """Preprocess the cases on `workers` threads, holding only a few in memory."""
    processed = map_ahead(lambda case: process_case(case.image, case.mask, task), cases, workers)
    sliced = task.preprocessing.layout == "slices"
    with written_whole(Path(path)) as partial, h5py.File(partial, "w", locking=False) as file:
        file.attrs["version"] = VERSION
        file["names"] = np.array([case.name for case in cases], h5py.string_dtype())
        file["patients"] = np.array([case.patient for case in cases], h5py.string_dtype())
        for index, case in enumerate(progress(processed, "Preprocessing", len(cases))):
            group = file.create_group(f"cases/{index}")
            _write_array(group, "images", case.images, sliced)
            _write_array(group, "labels", case.labels, sliced)
            if case.spacing:
                group.attrs["spacing"] = case.spacing


def _write_array(group: h5py.Group, name: str, array: np.ndarray, sliced: bool) -> None:
    # Slices are mostly empty and shrink several times; photographs would only become slower to read.
    options = {"chunks": (1, *array.shape[1:]), "compression": "lzf"} if sliced else {}
    group.create_dataset(name, data=array, track_times=False, **options)


class CaseStore:
    """Reads cases by name, and only the rows that are asked for."""

    def __init__(self, path: Path) -> None:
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
        self._file.close()

    def patient(self, name: str) -> str:
        return self._patients[self._index(name)]

    def spacing(self, name: str) -> tuple[float, ...] | None:
        """Millimetres on the processed grid, for each axis of the scored array. Pictures have none."""
        spacing = self._file[f"cases/{self._index(name)}"].attrs.get("spacing")
        return None if spacing is None else tuple(spacing.tolist())

    def length(self, name: str) -> int:
        return len(self._file[f"cases/{self._index(name)}/labels"])

    def images(self, name: str, rows: slice = slice(None)) -> np.ndarray:
        """float32 (N, C, *size)"""
        return self._file[f"cases/{self._index(name)}/images"][rows]

    def labels(self, name: str, rows: slice = slice(None)) -> np.ndarray:
        """uint8 (N, *size)"""
        return self._file[f"cases/{self._index(name)}/labels"][rows]

    def _index(self, name: str) -> int:
        if name not in self._indices:
            raise InputError(f"{self._path}: holds no case named '{name}'")
        return self._indices[name]
