"""Count co-occurrences and runs with one increment for each pixel and direction.

A direction's table has a column for each grey level and a spare one. Walking along the direction,
a pixel of level ``a`` adds one to column ``a`` in

- row ``b``, if it starts a run after a pixel of level ``b``;
- row ``levels``, if it starts a run at the region's edge;
- row ``levels + n - 1``, if it is pixel ``n`` of its run, for ``n`` of 2 and more.

The first rows are the co-occurrence matrix off its diagonal. The last rows add up to the diagonal,
and their differences are the run-length matrix. The spare column holds nothing of use.
"""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import Array, backend_of
from ovgpu.backend.cuda import SHARED_BYTES, blocks, launch
from ovgpu.backend.jit import compiled, frozen

DIRECTIONS = (
    (0, 0, 1),
    *((0, 1, column) for column in (-1, 0, 1)),
    *((1, row, column) for row in (-1, 0, 1) for column in (-1, 0, 1)),
)
"""Steps as (plane, row, column). The first four are 0, 45, 90 and 135 degrees."""

_SOURCE = Path(__file__).with_suffix(".cu")
_THREADS = 256
_SHARED_RUNS = 12  # longer runs are rare enough to count in global memory
u32, u64 = np.uint32, np.uint64  # unsigned indices spare Numba the test for negative ones


def table_shape(shape: tuple[int, ...], levels: int, per_plane: bool) -> tuple[int, int, int]:
    """Directions, rows and columns of the tables of one plane, or of the volume."""
    return 4 if per_plane else 13, levels + max(shape[1:] if per_plane else shape), levels + 1


def count_texture(
    pixels: Array, mask: Array | None, level_of: Array, levels: int, *, per_plane: bool
) -> tuple[Array, Array]:
    """Tables ``(n, direction, row, column)`` and histograms ``(n, 256)``, both uint32.

    ``n`` is the number of planes, or 1 for a volume. ``level_of`` maps the uint8 pixels to levels
    from 0. The histograms count pixel values, not levels.
    """
    backend = backend_of(pixels)
    xp = backend.xp
    count = len(pixels) if per_plane else 1
    tables = xp.zeros((count, *table_shape(pixels.shape, levels, per_plane)), np.uint32)
    histograms = xp.zeros((count, 257), np.uint32)
    if backend.is_gpu:
        mask = None if mask is None else xp.ascontiguousarray(mask)
        _launch(xp.ascontiguousarray(pixels), mask, level_of, tables, histograms, per_plane)
    else:
        inside = frozen(np.empty((0, 0, 0), bool) if mask is None else mask).view(np.uint8)
        # Entry 256 is for pixels outside the mask; entry 257 says if the bins are the default.
        evenly = np.array_equal(level_of, np.arange(256) * levels >> 8)
        lookup = np.append(level_of, (levels, evenly)).astype(np.uint32)
        flat = tables.reshape(*tables.shape[:2], -1)
        _count(frozen(pixels), inside, lookup, flat, histograms, per_plane)
    return tables, histograms[:, :256]


def _launch(
    pixels: Array,
    mask: Array | None,
    level_of: Array,
    tables: Array,
    histograms: Array,
    per_plane: bool,
) -> None:
    count, directions, table_rows, stride = tables.shape
    levels = stride - 1
    planes, rows, columns = (1, *pixels.shape[1:]) if per_plane else pixels.shape
    # Neighbours mostly have like levels, so shared memory holds a band around the diagonal.
    words = SHARED_BYTES // 4 - 512
    band = min(levels - 1, (words // levels - _SHARED_RUNS - 2) // 2)
    lines = max(planes * rows, planes * columns, rows * columns if planes > 1 else 0)
    launch(
        _SOURCE,
        "count_texture",
        (count, directions, min(blocks(lines, _THREADS), 1024)),
        (_THREADS,),
        *(pixels, mask, level_of, tables, histograms),
        *map(np.int32, (planes, rows, columns, levels, table_rows, band, _SHARED_RUNS)),
        shared_bytes=4 * (512 + (2 * band + 2 + _SHARED_RUNS) * levels),
    )


@compiled
def _count(
    pixels: NDArray[Any],
    mask: NDArray[Any],
    level_of: NDArray[Any],
    tables: NDArray[Any],
    histograms: NDArray[Any],
    per_plane: bool,
) -> None:
    planes, rows, columns = pixels.shape
    spans = _spans(mask, planes, rows, columns)
    scratch = np.empty((2, 5, columns + 2), np.uint32)
    for family in range(1 if per_plane else 4):
        plane_step, row_step = (0, 1) if family == 0 else (1, family - 2)
        for plane in range(planes):
            for row in range(rows):
                if plane < plane_step or not 0 <= row - row_step < rows:  # a sheet starts here
                    n = plane if per_plane else 0
                    sheet = (plane, row, plane_step, row_step)
                    first = 1 + 3 * family
                    _walk(
                        pixels,
                        mask,
                        spans,
                        level_of,
                        sheet,
                        tables[n],
                        first,
                        histograms[n],
                        scratch,
                    )


@compiled
def _spans(mask: NDArray[Any], planes: int, rows: int, columns: int) -> NDArray[Any]:
    """The first column of each row's region, and the one after its last."""
    spans = np.empty((planes, rows, 2), np.int32)
    for plane in range(planes):
        for row in range(rows):
            before, after = u32(columns), u32(columns)
            if mask.size:
                before, after = u32(0), u32(0)
                for x in range(columns):
                    inside = mask[plane, row, x] != 0
                    before = max(before, u32(columns - x) if inside else u32(0))
                    after = max(after, u32(x + 1) if inside else u32(0))
            spans[plane, row, 0], spans[plane, row, 1] = columns - before, after
    return spans


@compiled
def _walk(
    pixels: NDArray[Any],
    mask: NDArray[Any],
    spans: NDArray[Any],
    level_of: NDArray[Any],
    sheet: tuple[int, int, int, int],
    tables: NDArray[Any],
    first: int,
    histogram: NDArray[Any],
    scratch: NDArray[Any],
) -> None:
    """Count the three directions that lead from each row of a sheet to its next row.

    A sheet is a plane, or a cut through the planes. Each row's table cells are found by vector
    and then incremented in one pass, where the tables' independent chains overlap.
    """
    plane, row, plane_step, row_step = sheet
    planes, rows, columns = pixels.shape
    outside = u32(level_of[256])
    stride = u32(outside + 1)
    runs = u32(stride * stride)
    one = u64(1)
    evenly = level_of[257]
    row_table, left_table = tables[0], tables[first]
    down_table, right_table = tables[first + 1], tables[first + 2]
    values, along = scratch[0, 4], scratch[1, 4]
    now, was = u64(0), u64(1)  # halves of scratch: this row and the one before
    for x in range(columns + 2):
        scratch[was, 0, x] = outside

    while plane < planes and 0 <= row < rows:
        here, left, down, right = scratch[now, 0], scratch[now, 1], scratch[now, 2], scratch[now, 3]
        above = scratch[was, 0]
        start, stop = u64(spans[plane, row, 0]), u64(spans[plane, row, 1])
        for x in range(columns + 2):
            here[x] = outside
        grey = pixels[plane, row]
        if mask.size:
            inside = mask[plane, row]
            for i in range(start, stop):
                values[i] = max(u32(grey[i]), u32(256 * (inside[i] == 0)))
        else:
            for i in range(start, stop):
                values[i] = grey[i]
        if evenly:  # the default bins are a product and a shift, which vectorise
            for i in range(start, stop):
                here[i + one] = u32(values[i] * outside) >> u32(8)
        else:
            for i in range(start, stop):
                here[i + one] = level_of[values[i]]

        for direction in range(1, 4):
            cells, cells_above, shift = (
                scratch[now, direction],
                scratch[was, direction],
                u64(3 - direction),
            )
            for i in range(start, stop):
                before = i + shift
                cells[i + one] = _cell(here[i + one], above[before], cells_above[before], outside)
        for i in range(start + one, stop + one):
            first_cell, second_cell, third_cell = left[i], down[i], right[i]
            left_table[first_cell] += 1
            down_table[second_cell] += 1
            right_table[third_cell] += 1

        if not plane_step:
            for i in range(start, stop):
                along[i] = _cell(here[i + one], here[i], u32(0), outside)
            deeper = u32(0)  # along the row, a run's length is the one thing that is serial
            for i in range(start, stop):
                cell, value = along[i], values[i]
                deeper = deeper if cell >= runs else u32(0)
                row_table[u32(cell + deeper)] += 1
                histogram[value] += 1
                deeper = u32(deeper + stride) if cell >= runs else u32(0)

        now, was = was, now
        plane, row = plane + plane_step, row + row_step


@compiled
def _cell(level: Any, before: Any, cell_before: Any, outside: Any) -> Any:
    """A pixel's flat index in its table, given its predecessor's level and index."""
    stride = u32(outside + 1)
    in_run = max(u32(cell_before + stride), u32(stride * stride + level))
    return in_run if (level == before) & (level != outside) else u32(before * stride + level)
