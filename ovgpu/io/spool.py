"""Arrays too large to keep in memory, such as the frames of a long cine."""

import mmap
import os
import tempfile
from math import prod
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ovgpu import budget
from ovgpu.errors import OvgpuError


class _Spool(mmap.mmap):
    """Marks our own mappings: dropping the pages of a private mapping would lose its changes."""


def allocate(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """A zeroed array. A large one lives in an unlinked temporary file, gone with the array."""
    size = prod(shape) * np.dtype(dtype).itemsize
    if size <= budget.IN_MEMORY_BYTES:
        return np.zeros(shape, dtype)
    try:
        with tempfile.TemporaryFile() as file:
            file.truncate(size)
            # Without a reservation, a disk that fills later kills the process with SIGBUS.
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), 0, size)
            return np.ndarray(shape, dtype, _Spool(file.fileno(), size))
    except OSError as error:
        raise OvgpuError(
            f"no room for {size / 1e9:.1f} GB of frames in {tempfile.gettempdir()} "
            f"({error.strerror}). Set TMPDIR to a larger disk."
        ) from None


def release(array: NDArray[Any] | None) -> None:
    """Drop the resident pages of an array from `allocate`, or of a view of one. Values stay."""
    owner: Any = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if isinstance(owner, _Spool) and hasattr(mmap, "MADV_DONTNEED"):
        owner.madvise(mmap.MADV_DONTNEED)
