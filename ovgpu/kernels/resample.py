"""Resample a box of each plane to one grid, by area-weighted means in integers."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import Array, backend_of
from ovgpu.backend.cuda import blocks, launch
from ovgpu.backend.jit import compiled, frozen

_SOURCE = Path(__file__).with_suffix(".cu")
_THREADS = 256
_UNIT = 16  # cell edges lie on sixteenths of a pixel


def resample(
    pixels: Array, usable: Array, mask: Array, boxes: Array, shape: tuple[int, int]
) -> Array:
    """Uint8 ``(3, plane, *shape)``: each cell's mean usable grey value, and the 255ths of it that
    are usable and that lie in the mask.

    ``boxes`` is ``(plane, 4)``: top, left, height and width in pixels. A box may reach past the
    plane, where nothing is usable. A cell is at least a pixel wide, so enlarging is bilinear.
    """
    backend = backend_of(pixels)
    xp = backend.xp
    boxes = xp.ascontiguousarray(xp.rint(boxes * _UNIT).astype(np.int64))
    cells = xp.empty((3, len(pixels), *shape), np.uint8)
    if backend.is_gpu:
        stacks = (xp.ascontiguousarray(stack) for stack in (pixels, usable, mask))
        sizes = map(np.int32, (*pixels.shape, *shape))
        grid = (blocks(cells[0].size, _THREADS),)
        launch(_SOURCE, "resample", grid, (_THREADS,), *stacks, boxes, cells, *sizes)
    else:
        known, inside = (frozen(stack).view(np.uint8) for stack in (usable, mask))
        _resample(frozen(pixels), known, inside, boxes, cells)
    return cells


@compiled
def _edges(origin: int, extent: int, cell: int, cells: int) -> tuple[int, int]:
    low, high = origin + cell * extent // cells, origin + (cell + 1) * extent // cells
    missing = max(_UNIT - (high - low), 0)
    return low - missing // 2, high + (missing + 1) // 2


@compiled
def _resample(
    pixels: NDArray[Any],
    usable: NDArray[Any],
    mask: NDArray[Any],
    boxes: NDArray[Any],
    cells: NDArray[Any],
) -> None:
    planes, rows, columns = pixels.shape
    _, _, height, width = cells.shape
    sums = np.empty((3, columns), np.int32)
    across = np.empty((width, 2), np.int64)
    for plane in range(planes):
        for j in range(width):
            across[j, 0], across[j, 1] = _edges(boxes[plane, 1], boxes[plane, 3], j, width)
        first = np.uint64(min(max(across[0, 0] // _UNIT, 0), columns))
        stop = np.uint64(min(max(across[-1, 1] // _UNIT + 1, 0), columns))
        for i in range(height):
            top, bottom = _edges(boxes[plane, 0], boxes[plane, 2], i, height)
            sums[:] = 0
            for row in range(max(top // _UNIT, 0), min(-(-bottom // _UNIT), rows)):
                weight = np.int32(min(bottom, (row + 1) * _UNIT) - max(top, row * _UNIT))
                values, known, inside = pixels[plane, row], usable[plane, row], mask[plane, row]
                for x in range(first, stop):
                    counted = np.int32(weight * known[x])
                    sums[0, x] += counted * values[x]
                    sums[1, x] += counted
                    sums[2, x] += weight * inside[x]
            for j in range(width):
                left, right = across[j, 0], across[j, 1]
                grey = seen = covered = 0
                for column in range(max(left // _UNIT, 0), min(-(-right // _UNIT), columns)):
                    share = min(right, (column + 1) * _UNIT) - max(left, column * _UNIT)
                    grey += share * sums[0, np.uint64(column)]
                    seen += share * sums[1, np.uint64(column)]
                    covered += share * sums[2, np.uint64(column)]
                area = (bottom - top) * (right - left)
                cells[0, plane, i, j] = np.uint8(grey / max(seen, 1) + 0.5)
                cells[1, plane, i, j] = np.uint8(255 * seen / area + 0.5)
                cells[2, plane, i, j] = np.uint8(255 * covered / area + 0.5)
