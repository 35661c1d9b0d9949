"""Processed cases: one HDF5 file for each domain, the same bytes for the same input."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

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


class _Slices(NamedTuple):
    """The compressed rows of an array, by index. HDF5 reads a missing row as zeros."""

    shape: tuple[int, ...]
    dtype: np.dtype
    rows: dict[int, bytes]


def write_store(cases: "list[Case]", task: Task, path: Path, workers: int = 1) -> None:
    """Preprocess the cases on `workers` threads, holding only a few in memory."""

    def prepare(case: "Case") -> tuple[dict[str, np.ndarray | _Slices], tuple[float, ...] | None]:
        processed = process_case(case.image, case.mask, task)
        arrays = {"images": processed.images, "labels": processed.labels}
        # Slices are mostly empty and shrink several times; photographs would only become slower to read.
        sliced = task.preprocessing.layout == "slices"
        return {name: _compressed(array) if sliced else array for name, array in arrays.items()}, processed.spacing

    prepared = progress(map_ahead(prepare, cases, workers), "Preprocessing", len(cases))
    with written_whole(Path(path)) as partial, h5py.File(partial, "w", locking=False) as file:
        file.attrs["version"] = VERSION
        file["names"] = np.array([case.name for case in cases], h5py.string_dtype())
        file["patients"] = np.array([case.patient for case in cases], h5py.string_dtype())
        for index, (arrays, spacing) in enumerate(prepared):
            group = file.create_group(f"cases/{index}")
            for name, array in arrays.items():
                _write_array(group, name, array)
            if spacing:
                group.attrs["spacing"] = spacing


def _compressed(array: np.ndarray) -> _Slices:
    """HDF5's own filters take three times as long, and hold the interpreter's lock."""
    from imagecodecs import zlibng_encode

    rows = enumerate(np.ascontiguousarray(array))
    return _Slices(array.shape, array.dtype, {at: bytes(zlibng_encode(row, 1)) for at, row in rows if row.any()})


def _write_array(group: h5py.Group, name: str, array: np.ndarray | _Slices) -> None:
    if isinstance(array, np.ndarray):
        group.create_dataset(name, data=array, track_times=False)
        return
    row_shape = array.shape[1:]
    dataset = group.create_dataset(
        name, array.shape, array.dtype, chunks=(1, *row_shape), compression="gzip", track_times=False
    )
    for index, row in array.rows.items():
        dataset.id.write_direct_chunk((index, *[0] * len(row_shape)), row)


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
