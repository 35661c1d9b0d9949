"""Arrays in an HDF5 file, written and read by rows.

HDF5 only says where the rows lie. Its own reading and compression take turns under one lock, hold the interpreter's
too, and are two to three times slower.
"""

import os
from typing import NamedTuple

import h5py
import numpy as np
from zlib_ng import zlib_ng


class Compressed(NamedTuple):
    """An array's rows by index, without those that hold only zeros."""

    shape: tuple[int, ...]
    dtype: np.dtype
    rows: dict[int, bytes]


def compressed(array: np.ndarray) -> Compressed:
    rows = enumerate(np.ascontiguousarray(array))
    return Compressed(array.shape, array.dtype, {at: zlib_ng.compress(row.data, 1) for at, row in rows if row.any()})


def write_rows(group: h5py.Group, name: str, array: np.ndarray | Compressed) -> None:
    if isinstance(array, np.ndarray):
        group.create_dataset(name, data=array, track_times=False)
        return
    row_shape = array.shape[1:]
    dataset = group.create_dataset(
        name, array.shape, array.dtype, chunks=(1, *row_shape), compression="gzip", track_times=False
    )
    for index, row in array.rows.items():
        dataset.id.write_direct_chunk((index, *[0] * len(row_shape)), row)


class Rows:
    """Reads what `write_rows` wrote, from any number of threads."""

    def __init__(self, dataset: h5py.Dataset) -> None:
        self.shape, self.dtype = dataset.shape, dataset.dtype
        self._file, self._name, self._descriptor = dataset.file, dataset.name, dataset.file.id.get_vfd_handle()
        self._start, self._places = dataset.id.get_offset(), None
        if dataset.compression == "gzip":
            self._places = places = np.zeros((len(dataset), 2), int)

            def note(chunk: h5py.h5d.StoreInfo) -> None:
                places[chunk.chunk_offset[0]] = chunk.size, chunk.byte_offset

            dataset.id.chunk_iter(note)

    def read(self, rows: slice, out: np.ndarray | None = None) -> np.ndarray:
        chosen = range(self.shape[0])[rows]
        out = np.empty((len(chosen), *self.shape[1:]), self.dtype) if out is None else out
        for index, row in zip(chosen, out, strict=True):
            if self._places is not None:
                size, start = self._places[index]
                row[:] = self._inflated(size, start, row)
            elif self._start is None:
                row[:] = self._file[self._name][index]  # release 0.1.0 compressed with LZF
            elif os.preadv(self._descriptor, [row.data], self._start + index * row.nbytes) < row.nbytes:
                raise ValueError("the file is truncated")
        return out

    def part(self, row: int, box: tuple[slice, ...]) -> np.ndarray:
        """A box of one row's last axes. Of a volume, the rest is not read."""
        where = (slice(None),) * (len(self.shape) - 1 - len(box)) + box
        if self._places is not None:
            return self.read(slice(row, row + 1))[0][where]
        return self._file[self._name][row, *where]

    def _inflated(self, size: int, start: int, like: np.ndarray) -> np.ndarray | int:
        if not size:
            return 0  # a row of zeros is not stored
        data = zlib_ng.decompress(os.pread(self._descriptor, size, start), bufsize=like.nbytes)
        return np.frombuffer(data, like.dtype).reshape(like.shape)
