"""Between a scan's own pixels and a coarse grid of cells."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ovgpu.backend import Array, backend_of
from ovgpu.backend.cuda import blocks, launch
from ovgpu.backend.jit import compiled

_SOURCE = Path(__file__).with_suffix(".cu")
_THREADS = 128


class Cells(NamedTuple):
    """uint8 stacks. A cell with no kept pixel is 0 in all three."""

    share: Array
    """The kept part of the cell, in 255ths, rounded up."""
    mean: Array
    spread: Array
    """Four times the standard deviation, at most 255."""


def summarise_cells(values: Array, keep: Array, shape: tuple[int, int]) -> Cells:
    """Cut each uint8 plane into ``shape`` cells, and describe each one's pixels in ``keep``.

    A plane smaller than the grid repeats its pixels.
    """
    backend = backend_of(values)
    xp = backend.xp
    values, keep = xp.ascontiguousarray(values), xp.ascontiguousarray(keep).view(xp.uint8)
    out = xp.empty((3, len(values), *shape), xp.uint8)
    if backend.is_gpu:
        sizes = map(np.int32, (*values.shape, *shape))
        grid = (blocks(out.size // 3, _THREADS),)
        launch(_SOURCE, "summarise_cells", grid, (_THREADS,), values, keep, out, *sizes)
    else:
        _summarise(values, keep, out)
    return Cells(out[0], out[1], out[2])


def outline_cells(levels: Array, within: Array) -> Array:
    """The pixels of the bool stack ``within`` where uint8 cells, interpolated, pass 127.5."""
    backend = backend_of(levels)
    xp = backend.xp
    levels, within = xp.ascontiguousarray(levels), xp.ascontiguousarray(within).view(xp.uint8)
    out = xp.zeros(within.shape, xp.uint8)
    rows, columns = (xp.asarray(_positions(within.shape[k], levels.shape[k])) for k in (1, 2))
    if backend.is_gpu:
        sizes = map(np.int32, (*within.shape, *levels.shape[1:]))
        grid = (blocks(out.size, _THREADS),)
        launch(
            _SOURCE, "outline_cells", grid, (_THREADS,), levels, within, rows, columns, out, *sizes
        )
    else:
        _outline(levels, within, rows, columns, out)
    return out.view(xp.bool_)


def _positions(pixels: int, cells: int) -> Array:
    """Each pixel's centre on the axis of the cells' centres, in 256ths of a cell."""
    centres = (2 * np.arange(pixels) + 1) * cells * 128 // pixels - 128
    return centres.clip(0, (cells - 1) * 256).astype(np.int32)


@compiled
def _summarise(values: Array, keep: Array, out: Array) -> None:
    planes, rows, columns = values.shape
    _, _, high, wide = out.shape
    edges = np.empty((2, wide), np.uint64)
    for j in range(wide):
        left = min((2 * j * columns + wide) // (2 * wide), columns - 1)
        edges[0, j] = left
        edges[1, j] = max((2 * (j + 1) * columns + wide) // (2 * wide), left + 1)
    counts = np.empty(columns, np.uint32)
    sums = np.empty(columns, np.uint32)
    squares = np.empty(columns, np.uint32)
    cell = np.empty((4, wide), np.float32)
    for p in range(planes):
        for i in range(high):
            top = min((2 * i * rows + high) // (2 * high), rows - 1)
            bottom = max((2 * (i + 1) * rows + high) // (2 * high), top + 1)
            for c in range(columns):
                counts[c] = sums[c] = squares[c] = 0
            for r in range(top, bottom):
                line, kept = values[p, r], keep[p, r]
                for c in range(columns):
                    value = np.uint16(line[c] * kept[c])
                    counts[c] += kept[c]
                    sums[c] += value
                    squares[c] += np.uint16(value * value)
            for j in range(wide):
                count = total = square = 0
                for k in range(edges[0, j], edges[1, j]):
                    count += counts[k]
                    total += sums[k]
                    square += squares[k]
                cell[0, j] = count
                cell[1, j] = total
                cell[2, j] = count * square - total * total
                cell[3, j] = (bottom - top) * np.int64(edges[1, j] - edges[0, j])
            # Apart from the sums, so that the divisions run as vectors.
            for j in range(wide):
                some = max(cell[0, j], np.float32(1))
                out[0, p, i, j] = np.int32(np.ceil(cell[0, j] / cell[3, j] * np.float32(255)))
                out[1, p, i, j] = np.int32(cell[1, j] / some + np.float32(0.5))
                spread = np.sqrt(cell[2, j]) / some * np.float32(4)
                out[2, p, i, j] = np.int32(min(spread, np.float32(255)))


@compiled
def _outline(levels: Array, within: Array, rows: Array, columns: Array, out: Array) -> None:
    planes, high, wide = levels.shape
    stretched = np.empty((high, len(columns)), np.int32)
    lit = np.empty(high, np.bool_)
    for p in range(planes):
        for i in range(high):
            peak = np.uint8(0)
            for j in range(wide):
                peak = max(peak, levels[p, i, j])
            lit[i] = peak > 127
        for i in range(high):
            if lit[max(i - 1, 0)] or lit[i] or lit[min(i + 1, high - 1)]:
                for c in range(len(columns)):
                    j, part = columns[c] >> 8, columns[c] & 255
                    right = levels[p, i, min(j + 1, wide - 1)]
                    stretched[i, c] = levels[p, i, j] * (256 - part) + right * part
        for r in range(len(rows)):
            i, part = rows[r] >> 8, rows[r] & 255
            below = min(i + 1, high - 1)
            if lit[i] or lit[below]:
                for c in range(len(columns)):
                    level = np.int32(stretched[i, c] * (256 - part) + stretched[below, c] * part)
                    out[p, r, c] = within[p, r, c] & np.uint8(level > 255 * 32768)
