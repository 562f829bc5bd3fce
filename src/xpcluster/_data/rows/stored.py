"""Arrays that are read a slice at a time: Zarr, HDF5, and any other that has a shape, a dtype and slicing."""

import mmap
import os
import sys
import tempfile
import tokenize
from collections.abc import Iterator
from typing import Any

import array_api_compat as compat
import numpy as np

from xpcluster._utils.arrays import Array, HostArray, to_host
from xpcluster._utils.text import Refusal

SEEK_BYTES = 1 << 16  # Reading this much more costs about as much as another call.


def is_stored(X: Any) -> bool:
    if isinstance(X, np.ndarray):
        return False
    plain = compat.is_array_api_obj(X) and not compat.is_dask_array(X)
    return (
        not plain and isinstance(getattr(X, "dtype", None), np.dtype) and hasattr(X, "shape") and X.dtype.kind in "biuf"
    )


def map_npy(path: str | os.PathLike[str]) -> HostArray:
    """A .npy file as a read-only memory map."""
    try:
        array: HostArray = np.lib.format.open_memmap(path, mode="r")  # `np.load` would try zip and pickle too.
    except (ValueError, SyntaxError, TypeError, OverflowError, tokenize.TokenError) as error:
        raise Refusal(
            f"{os.fspath(path)} is empty, cut short, damaged, or no .npy file of numbers; "
            "copy it again, or save a numeric array with numpy.save",
            f"{os.fspath(path)} 为空、不完整、已损坏，或不是保存数值的 .npy 文件；"
            "请重新复制，或用 numpy.save 重新保存数值数组",
        ) from error
    return array


def mapped(X: Any) -> HostArray | None:
    """An HDF5 dataset that lies whole and plain in a read-only file, as a memory map, which needs no copying."""
    h5py = sys.modules.get("h5py")
    # On Windows, mapping would move the file's position, which HDF5 there remembers rather than sets.
    if not (h5py and isinstance(X, h5py.Dataset) and os.name == "posix"):
        return None
    if X.file.mode != "r" or X.file.driver != "sec2":
        return None
    offset = X.id.get_offset()  # None if it is chunked, compact, external or not yet written.
    if offset is None or X.id.get_storage_size() != X.nbytes or X.id.get_type() != h5py.h5t.py_create(X.dtype):
        return None
    file = mmap.mmap(X.file.id.get_vfd_handle(), 0, access=mmap.ACCESS_READ)  # Not by name: it may have moved since.
    return np.ndarray(X.shape, X.dtype, file, offset)


def as_declared(part: Any, first: int, shape: tuple[int, ...], dtype: Any) -> Array:
    """The rows from `first` on, as NumPy's or CuPy's, if they are what their array says.

    Dask takes a chunk's shape and type on trust, and a netCDF reader unpacks and masks values as it reads.
    """
    refuse_masked(part, "an array", first)
    rows = part if compat.is_cupy_array(part) else to_host(part)
    if rows.shape != shape or not np.can_cast(rows.dtype, dtype):
        raise ValueError(
            f"an array declares {dtype} values of shape {shape} from row {first}, but gives {rows.dtype} values of "
            f"shape {rows.shape}; declare its real type and chunks"
        )
    return rows


def refuse_masked(values: Any, name: str, first: int = 0) -> None:
    if isinstance(values, np.ndarray) and np.ma.is_masked(values):
        row = first + np.argwhere(np.ma.getmaskarray(values))[0, 0]
        raise ValueError(f"{name} has a masked value in row {row}; fill it in or drop the row")


class Stored:
    def __init__(self, array: Any) -> None:
        self._array, self.shape, self.dtype = array, tuple(map(int, array.shape)), array.dtype
        chunks = getattr(array, "chunksize", None) or getattr(array, "chunks", None)
        self.chunk_rows = chunks[0] if chunks and isinstance(chunks[0], int) else 1  # Rows that are decoded together.

    def __getitem__(self, span: slice) -> HostArray:
        part, shape = self._array[span], (span.stop - span.start, self.shape[1])
        part = part.compute() if compat.is_dask_array(part) else part
        return np.ascontiguousarray(to_host(as_declared(part, span.start, shape, self.dtype)), self.dtype)

    def gather(self, index: HostArray, most_rows: int, room: int) -> HostArray:
        """Some rows, in one sweep that reads `most_rows` at a time. Beyond `room` bytes they go to a temporary file."""
        out, order = empty_rows(len(index), self.shape[1], self.dtype, room), np.argsort(index, stable=True)
        for places in self._runs(index[order], order, most_rows):
            wanted = index[places]
            out[places] = self[int(wanted[0]) : int(wanted[-1]) + 1][wanted - wanted[0]]
        return out

    def _runs(self, ascending: HostArray, order: HostArray, most_rows: int) -> Iterator[HostArray]:
        gap = max(self.chunk_rows, SEEK_BYTES // (self.shape[1] * self.dtype.itemsize))
        breaks = (np.diff(ascending) > gap) | (np.diff(ascending // most_rows) > 0)
        return filter(len, np.split(order, np.flatnonzero(breaks) + 1))


def empty_rows(count: int, width: int, dtype: Any, room: int) -> HostArray:
    if count * width * dtype.itemsize <= max(room, SEEK_BYTES):
        return np.empty((count, width), dtype)
    with tempfile.TemporaryFile() as file:  # It has no name, and lasts as long as the map.
        for _ in range(0, count * width * dtype.itemsize, 1 << 20):  # A full disk is an error here, a crash later.
            file.write(bytes(1 << 20))
        file.flush()
        return np.asarray(np.memmap(file, dtype, "r+", shape=(count, width)))
