"""Resample a box of each plane to one grid, by area-weighted means in integers."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import Array, backend_of
from ovgpu.backend.cuda import launch_by_plane
from ovgpu.backend.jit import compiled, frozen
from ovgpu.kernels.cells import whole_planes

_SOURCE = Path(__file__).with_suffix(".cu")
_UNIT = 16  # cell edges lie on sixteenths of a pixel


def resample(
    pixels: Array,
    usable: Array,
    mask: Array,
    boxes: Array,
    shape: tuple[int, int],
    grids: Array | None = None,
) -> Array:
    """Uint8 ``(3, plane, *shape)``: each cell's mean usable grey value, and the 255ths of it that
    are usable and that lie in the mask.

    ``boxes`` is ``(plane, 4)``: top, left, height and width in pixels. A box may reach past the
    plane, where nothing is usable. A cell is at least a pixel wide, so enlarging is bilinear.
    With ``grids``, ``(plane, 2)``, each plane has its own number of cells, padded to ``shape``.
    """
    backend = backend_of(pixels)
    xp = backend.xp
    boxes = xp.ascontiguousarray(xp.rint(boxes * _UNIT).astype(np.int64))
    cells = xp.zeros((3, len(pixels), *shape), np.uint8)
    grids = whole_planes(cells[0]) if grids is None else xp.ascontiguousarray(grids, np.int32)
    if backend.is_gpu:
        arrays = *(xp.ascontiguousarray(stack) for stack in (pixels, usable, mask)), boxes, grids
        numbers = map(np.int32, (*pixels.shape[1:], *shape))
        launch_by_plane(_SOURCE, "resample", cells.shape[1:], *arrays, cells, *numbers)
    else:
        known, inside = (frozen(stack).view(np.uint8) for stack in (usable, mask))
        _resample(frozen(pixels), known, inside, boxes, grids, cells)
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
    grids: NDArray[Any],
    cells: NDArray[Any],
) -> None:
    """Sums run down the columns first. A cell's sum is then a difference of their running total."""
    planes, rows, columns = pixels.shape
    sums = np.zeros((3, columns + 1), np.int32)
    running = np.zeros((columns + 1, 3), np.int64)
    ends, widths = np.empty((cells.shape[3], 2), np.uint64), np.empty(cells.shape[3])
    totals = np.empty((3, cells.shape[3]))
    one, unit = np.uint64(1), np.uint64(_UNIT)
    for plane in range(planes):
        height, width = grids[plane]
        for j in range(width):
            left, right = _edges(boxes[plane, 1], boxes[plane, 3], j, width)
            widths[j] = right - left
            ends[j, 0] = min(max(left, 0), columns * _UNIT)
            ends[j, 1] = min(max(right, 0), columns * _UNIT)
        first = ends[0, 0] // unit
        stop = min(ends[width - 1, 1] // unit + one, np.uint64(columns))
        running[first] = 0
        for i in range(height):
            top, bottom = _edges(boxes[plane, 0], boxes[plane, 2], i, height)
            for x in range(first, stop):
                sums[0, x] = sums[1, x] = sums[2, x] = 0
            for row in range(max(top // _UNIT, 0), min(-(-bottom // _UNIT), rows)):
                weight = np.int32(min(bottom, (row + 1) * _UNIT) - max(top, row * _UNIT))
                values, known, inside = pixels[plane, row], usable[plane, row], mask[plane, row]
                for x in range(first, stop):
                    counted = np.int32(weight * known[x])
                    sums[0, x] += counted * values[x]
                    sums[1, x] += counted
                    sums[2, x] += weight * inside[x]
            grey = seen = covered = 0
            for x in range(first, stop):
                grey, seen, covered = grey + sums[0, x], seen + sums[1, x], covered + sums[2, x]
                running[x + one, 0], running[x + one, 1], running[x + one, 2] = grey, seen, covered
            for j in range(width):
                a, b = ends[j, 0] // unit, ends[j, 1] // unit
                into_a, into_b = np.int64(ends[j, 0] % unit), np.int64(ends[j, 1] % unit)
                for k in range(3):
                    whole = _UNIT * (running[b, k] - running[a, k])
                    totals[k, j] = whole + into_b * sums[k, b] - into_a * sums[k, a]
            # Apart from the sums, so that the divisions run as vectors.
            for j in range(width):
                area = (bottom - top) * widths[j]
                cells[0, plane, i, j] = np.int32(totals[0, j] / max(totals[1, j], 1) + 0.5)
                cells[1, plane, i, j] = np.int32(255 * totals[1, j] / area + 0.5)
                cells[2, plane, i, j] = np.int32(255 * totals[2, j] / area + 0.5)
