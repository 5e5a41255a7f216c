"""NumPy's ``.npy``, and ``.npz`` with one array. Nothing is unpickled."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from ovgpu.errors import OvgpuError
from ovgpu.io.formats.grey import check_numbers
from ovgpu.io.formats.scanfile import FOUR_D, ScanFile, split, stream
from ovgpu.io.geometry import unplaced


def open_file(path: Path) -> ScanFile:
    with _open(path) as (_, dimensions, fortran, dtype):
        check_numbers(np.empty(0, dtype))
    full = list(dimensions)
    while len(full) > 3 and full[0] == 1:
        del full[0]
    if len(full) > 2 and full[-1] == 1:
        del full[-1]
    # A last axis of 3 or 4 is colour, since no scan is that narrow.
    coloured = len(full) > 2 and full[-1] in (3, 4) and full[-2] > 16
    if len(full) - coloured < 2:
        raise OvgpuError("the array is no picture. Save it as (plane, row, column).")
    if len(full) - coloured > 3:
        raise OvgpuError(FOUR_D)
    full = [1] * (3 + coloured - len(full)) + full

    @contextmanager
    def pixels() -> Iterator[Any]:
        with _open(path) as (file, *_):
            yield file

    def chunks() -> Iterator[NDArray[Any]]:
        if not fortran:
            return stream(pixels, tuple(full), dtype)
        return split(next(stream(pixels, (1, *full[::-1]), dtype))[0].T)

    return ScanFile((full[0], full[1], full[2]), chunks, unplaced())


@contextmanager
def _open(path: Path) -> Iterator[tuple[Any, tuple[int, ...], bool, np.dtype[Any]]]:
    """The file at its first value, and its header."""
    with path.open("rb") as raw:
        file: Any = raw
        if raw.peek(2)[:2] == b"PK":
            archive = zipfile.ZipFile(raw)
            if len(archive.namelist()) != 1:
                raise OvgpuError("it must hold one array. Save the scan alone with numpy.save.")
            file = archive.open(archive.namelist()[0])
        old = npy.read_magic(file) == (1, 0)
        yield file, *(npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
