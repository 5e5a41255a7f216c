"""Between a scan's own pixels and a coarse grid of cells.

Planes of different sizes share a stack by being padded below and to the right with zeros. Then
``sizes``, int32 ``(plane, 2)``, holds each plane's own rows and columns.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ovgpu.backend import Array, backend_of
from ovgpu.backend.cuda import launch_by_plane
from ovgpu.backend.jit import compiled, frozen

_SOURCE = Path(__file__).with_suffix(".cu")


class Cells(NamedTuple):
    """uint8 stacks. A cell with no kept pixel is 0 in all three."""

    share: Array
    """The kept part of the cell, in 255ths, rounded up."""
    mean: Array
    spread: Array
    """Four times the standard deviation, at most 255."""


def whole_planes(stack: Array) -> Array:
    """The ``sizes`` of a stack without padding."""
    sizes = backend_of(stack).xp.empty((len(stack), 2), np.int32)
    sizes[:, 0], sizes[:, 1] = stack.shape[1:]
    return sizes


def inside_planes(sizes: Array, shape: tuple[int, ...]) -> Array:
    """A bool stack of planes of this ``shape`` that is false on the padding."""
    xp = backend_of(sizes).xp
    rows, columns = (xp.arange(shape[axis]) < sizes[:, axis, None] for axis in (0, 1))
    return rows[:, :, None] & columns[:, None]


def summarise_cells(
    values: Array,
    keep: Array,
    shape: tuple[int, int],
    sizes: Array | None = None,
    *,
    corners: Array | None = None,
    cells: Array | None = None,
) -> Cells:
    """Cut each uint8 plane into ``shape`` cells, and describe each one's pixels in ``keep``.

    A plane smaller than the grid repeats its pixels. With ``corners``, a grid lies over the box of
    ``sizes`` that starts there. With ``cells``, each plane has its own grid, padded to ``shape``.
    """
    backend = backend_of(values)
    xp = backend.xp
    values, keep = xp.ascontiguousarray(values), xp.ascontiguousarray(keep).view(xp.uint8)
    out = xp.zeros((3, len(values), *shape), xp.uint8)
    sizes = whole_planes(values) if sizes is None else sizes
    corners = xp.zeros_like(sizes) if corners is None else corners
    cells = whole_planes(out[0]) if cells is None else cells
    layout = xp.ascontiguousarray(xp.concatenate([corners, sizes, cells], axis=1), np.int32)
    if backend.is_gpu:
        numbers = map(np.int32, (*values.shape[1:], *shape))
        arrays = values, keep, layout, out
        launch_by_plane(_SOURCE, "summarise_cells", out.shape[1:], *arrays, *numbers)
    else:
        _summarise(frozen(values), frozen(keep), layout, out)
    return Cells(out[0], out[1], out[2])


def cell_centres(stack: Array, side: int, sizes: Array) -> Array:
    """The pixel at the centre of each cell of a square grid."""
    xp = backend_of(stack).xp
    planes, rows, columns = stack.shape
    centres = xp.arange(1, 2 * side, 2) * sizes[:, :, None] // (2 * side)
    lines = (xp.arange(planes)[:, None] * rows + centres[:, 0]) * columns
    return stack.take(lines[:, :, None] + centres[:, None, 1])


def outline_cells(levels: Array, within: Array, sizes: Array | None = None) -> Array:
    """The pixels of the bool stack ``within`` where uint8 cells, interpolated, pass 127.5."""
    backend = backend_of(levels)
    xp = backend.xp
    levels, within = xp.ascontiguousarray(levels), xp.ascontiguousarray(within).view(xp.uint8)
    out = xp.zeros(within.shape, xp.uint8)
    sizes = whole_planes(within) if sizes is None else sizes
    places = [_positions(within.shape[k], sizes[:, k - 1 : k], levels.shape[k]) for k in (1, 2)]
    if backend.is_gpu:
        numbers = map(np.int32, (*within.shape[1:], *levels.shape[1:]))
        launch_by_plane(_SOURCE, "outline_cells", out.shape, levels, within, *places, out, *numbers)
    else:
        _outline(levels, within, places[0], places[1], out)
    return out.view(xp.bool_)


def _positions(padded: int, pixels: Array, cells: int) -> Array:
    """Each pixel's centre on the axis of the cells' centres, in 256ths of a cell."""
    centres = backend_of(pixels).xp.arange(1, 2 * padded, 2) * (cells * 128) // pixels - 128
    return centres.clip(0, (cells - 1) * 256).astype(np.int32)


@compiled
def _summarise(values: Array, keep: Array, layout: Array, out: Array) -> None:
    edges = np.empty((2, out.shape[3]), np.uint64)
    counts = np.empty(values.shape[2], np.uint32)
    sums = np.empty(values.shape[2], np.uint32)
    squares = np.empty(values.shape[2], np.uint32)
    cell = np.empty((4, out.shape[3]), np.float32)
    for p in range(len(values)):
        first_row, first_column, rows, columns, high, wide = layout[p]
        for j in range(wide):
            left = min((2 * j * columns + wide) // (2 * wide), columns - 1)
            edges[0, j] = left
            edges[1, j] = max((2 * (j + 1) * columns + wide) // (2 * wide), left + 1)
        for i in range(high):
            top = min((2 * i * rows + high) // (2 * high), rows - 1)
            bottom = max((2 * (i + 1) * rows + high) // (2 * high), top + 1)
            for c in range(columns):
                counts[c] = sums[c] = squares[c] = 0
            for r in range(first_row + top, first_row + bottom):
                line, kept = values[p, r, first_column:], keep[p, r, first_column:]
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
def _outline(levels: Array, within: Array, row_at: Array, column_at: Array, out: Array) -> None:
    planes, high, wide = levels.shape
    stretched = np.empty((high, within.shape[2]), np.int32)
    lit = np.empty(high, np.bool_)
    for p in range(planes):
        rows, columns = row_at[p], column_at[p]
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
