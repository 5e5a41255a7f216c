"""Count the edges of drawn strokes, which are sharper and more even than those of echoes.

A pixel is on such an edge if, for three pixels along it, the grey value steps by more than

    least + 2 * (how far the slope runs on, to either side) + (unevenness along the edge)

One side is ink, so the unevenness is the range of the bright side or 6 times that of the dark
side, whichever is less. The dark side is held to more because fluid is nearly even too.
``least`` is 3 plus 1.5 times the plane's roughness, so that it follows the gain and the speckle.
"""

from pathlib import Path

import numpy as np

from ovgpu.backend import Array, backend_of
from ovgpu.backend.cuda import launch_by_plane
from ovgpu.backend.jit import compiled, frozen

_SOURCE = Path(__file__).with_suffix(".cu")
_FLOOR, _ROUGHNESS_HALVES, _SLOPE, _DARK_RANGE = 3, 3, 2, 6
_MARGIN = 3
"""Pixels this near the fan's border are left out, since that is a drawn edge too."""
_FACE_PART = 7
"""The probe's face lies in the top seventh of the fan."""
_SAMPLED_ROWS = 4
"""Roughness is measured on every so many rows."""


def count_stroke_edges(
    pixels: Array, fan: Array, boxes: Array, shape: tuple[int, int], grids: Array
) -> Array:
    """Int32 ``(2, plane, *shape)``: each cell's pixels on upright edges, and on level ones.

    ``boxes`` is ``(plane, 4)``: top, left, height and width, rounded to whole pixels. Each box
    starts within its plane and is cut into its own ``grids`` of cells, padded to ``shape``.
    """
    backend = backend_of(pixels)
    xp = backend.xp
    pixels, fan = xp.ascontiguousarray(pixels), xp.ascontiguousarray(fan).view(np.uint8)
    boxes, grids = (xp.ascontiguousarray(table, np.int32) for table in (xp.rint(boxes), grids))
    counts = xp.zeros((2, len(pixels), *shape), np.int32)
    if backend.is_gpu:
        sums = xp.zeros((len(pixels), 3), np.uint64)
        arrays, plane = (pixels, fan, boxes, sums), (*pixels.shape[1:], _MARGIN, _FACE_PART)
        numbers = map(np.int32, (*plane, _SAMPLED_ROWS))
        launch_by_plane(_SOURCE, "sum_differences", pixels.shape, *arrays, *numbers)
        rule = _FLOOR, _ROUGHNESS_HALVES, _SLOPE, _DARK_RANGE
        numbers = map(np.int32, (*plane, *shape, *rule))
        launch_by_plane(_SOURCE, "count_edges", pixels.shape, *arrays, grids, counts, *numbers)
    else:
        _count(frozen(pixels), frozen(fan), boxes, grids, counts)
    return counts


@compiled
def _excess(a: int, b: int) -> np.uint8:
    """``max(a - b, 0)``. Here and below, the casts keep Numba's vectors narrow."""
    return np.uint8(max(a, b) - b)


@compiled
def _inland(fan: Array, start: int, columns: int, drop: int, out: Array) -> None:
    """Mark a run of a flattened plane where the fan reaches `_MARGIN` beyond it on all sides.

    To the sides it may do so ``drop`` rows lower instead. The probe's face is cut from the fan
    column by column, which takes the gaps between any letters up there.
    """
    lower = start + drop * columns if start + drop * columns < len(fan) else start
    above, below = fan[start - _MARGIN * columns :], fan[start + _MARGIN * columns :]
    before, after = fan[start - _MARGIN :], fan[start + _MARGIN :]
    low_before, low_after = fan[lower - _MARGIN :], fan[lower + _MARGIN :]
    for c in range(len(out)):
        out[c] = above[c] & below[c] & (before[c] | low_before[c]) & (after[c] | low_after[c])


@compiled
def _add_edges(
    plane: Array, start: int, along: int, across: int, least: int, inland: Array, out: Array
) -> None:
    """Add 1 for each edge in a run of a flattened plane. ``along`` and ``across`` are strides."""
    first, second = start - across, start + across
    a0, a1, a2, beyond_a = (
        plane[first - along :],
        plane[first:],
        plane[first + along :],
        plane[first - across :],
    )
    b0, b1, b2, beyond_b = (
        plane[second - along :],
        plane[second:],
        plane[second + along :],
        plane[second + across :],
    )
    for c in range(len(inland)):
        a, b, past_a, past_b = a1[c], b1[c], beyond_a[c], beyond_b[c]
        a_low, a_high = min(a0[c], a, a2[c]), max(a0[c], a, a2[c])
        b_low, b_high = min(b0[c], b, b2[c]), max(b0[c], b, b2[c])
        a_range, b_range = np.uint8(a_high - a_low), np.uint8(b_high - b_low)
        falls = a > b
        step = max(_excess(a_low, b_high), _excess(b_low, a_high))
        above = _excess(past_a if falls else past_b, max(a, b))
        below = _excess(min(a, b), past_b if falls else past_a)
        bright = np.int16(a_range if falls else b_range)
        dark = np.int16(_DARK_RANGE * (b_range if falls else a_range))
        needed = np.int16(least + _SLOPE * np.uint8(above + below) + min(bright, dark))
        out[c] += np.uint8(np.int16(step) > needed) & inland[c]


@compiled
def _count(pixels: Array, fan: Array, boxes: Array, grids: Array, counts: Array) -> None:
    planes, rows, columns = pixels.shape
    for p in range(planes):
        plane, lit = pixels[p].ravel(), fan[p].ravel()
        top, left, height, width = boxes[p]
        first_row, stop_row = max(top, _MARGIN), min(top + height, rows - _MARGIN)
        first, stop = max(left, _MARGIN), min(left + width, columns - _MARGIN)
        if first >= stop:
            continue
        inland, edges = np.empty(stop - first, np.uint8), np.zeros((2, stop - first), np.int32)

        # Roughness is the mean difference between neighbours, along the axis where that is less.
        seen = sideways = downward = 0
        for r in range(first_row + (top - first_row) % _SAMPLED_ROWS, stop_row, _SAMPLED_ROWS):
            start = r * columns + first
            _inland(lit, start, columns, height // _FACE_PART, inland)
            here, beside, below = plane[start:], plane[start + 1 :], plane[start + columns :]
            for c in range(len(inland)):
                seen += inland[c]
                sideways += inland[c] * np.uint8(max(here[c], beside[c]) - min(here[c], beside[c]))
                downward += inland[c] * np.uint8(max(here[c], below[c]) - min(here[c], below[c]))
        least = _FLOOR + _ROUGHNESS_HALVES * min(sideways, downward) // max(2 * seen, 1)

        cell_column = (np.arange(first, stop) - left) * grids[p, 1] // width
        for r in range(first_row, stop_row):
            start = r * columns + first
            _inland(lit, start, columns, height // _FACE_PART, inland)
            _add_edges(plane, start, columns, 1, least, inland, edges[0])
            _add_edges(plane, start, 1, columns, least, inland, edges[1])
            cell_row = (r - top) * grids[p, 0] // height
            if r + 1 == stop_row or (r + 1 - top) * grids[p, 0] // height > cell_row:
                for kind in range(2):
                    for c in range(len(inland)):
                        if edges[kind, c]:
                            counts[kind, p, cell_row, cell_column[c]] += edges[kind, c]
                            edges[kind, c] = 0
