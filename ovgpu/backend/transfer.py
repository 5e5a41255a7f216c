"""Move arrays between the host and a device, with as few copies and waits as can be."""

import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ovgpu.backend.arrays import GPU, Array, Backend, backend_of

_device_copies: dict[int, Array] = {}


def constant(table: NDArray[Any], like: Array) -> Array:
    """A host array that never changes, on the device of ``like``.

    It is uploaded once, and stays there for as long as the host array lives.
    """
    if not backend_of(like).is_gpu:
        return table
    if id(table) not in _device_copies:
        _device_copies[id(table)] = GPU.xp.asarray(table)
        weakref.finalize(table, _device_copies.pop, id(table), None)
    return _device_copies[id(table)]


def upload_buffer(shape: tuple[int, ...], dtype: DTypeLike, backend: Backend) -> NDArray[Any]:
    """An unfilled host array. For a GPU it is pinned, so ``xp.asarray`` makes no second copy."""
    return backend.cupyx.empty_pinned(shape, dtype) if backend.is_gpu else np.empty(shape, dtype)


def download(arrays: Sequence[Array]) -> list[NDArray[Any]]:
    """The arrays in host memory, for one transfer and one wait."""
    if not arrays or not backend_of(arrays[0]).is_gpu:
        return list(arrays)
    xp = GPU.xp
    # Wide types first, so that each array starts at a multiple of its item's size.
    order = sorted(range(len(arrays)), key=lambda index: -arrays[index].itemsize)
    parts = [xp.ascontiguousarray(arrays[index]).ravel().view(np.uint8) for index in order]
    pieces = np.split(xp.concatenate(parts).get(), np.cumsum([part.size for part in parts[:-1]]))
    by_index = dict(zip(order, pieces, strict=True))
    return [by_index[i].view(array.dtype).reshape(array.shape) for i, array in enumerate(arrays)]
