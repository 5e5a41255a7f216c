"""The field of view's passes over every pixel: speckle, the fan's outline, and burned-in marks.

``sizes`` is int32 ``(plane, 2)``: each plane's own rows and columns within a padded stack.
"""

from pathlib import Path

import numpy as np

from ovgpu.backend import Array, backend_of
from ovgpu.backend.cuda import launch, launch_by_plane
from ovgpu.backend.jit import compiled, frozen

_SOURCE = Path(__file__).with_suffix(".cu")
_THREADS = 128
BLACK = 1
"""The brightest grey value that counts as no echo."""
_JUMP = 96
# A stroke of a caliper or letter is at least this bright, and this much brighter than the pixels
# a stroke's width to both sides. Echoes are too blurred for that.
_BRIGHT, _STEP, _WIDTH = 170, 110, 2
# Along the beam echoes are sharper, so a level stroke must also be nearly white.
_WHITE = 235
_HALO = 3


def find_speckle(pixels: Array, sizes: Array) -> Array:
    """Uint8: 255 on lit pixels whose value drifts along the row. What is drawn stays or jumps."""
    backend = backend_of(pixels)
    pixels, out = backend.xp.ascontiguousarray(pixels), backend.xp.zeros(pixels.shape, np.uint8)
    if backend.is_gpu:
        numbers = map(np.int32, (*pixels.shape[1:], BLACK, _JUMP))
        launch_by_plane(_SOURCE, "find_speckle", pixels.shape, pixels, sizes, out, *numbers)
    else:
        _speckle(frozen(pixels), sizes, out)
    return out


def wrap_echoes(echo: Array, body: Array, sizes: Array, cells: Array) -> Array:
    """The convex hull of each plane's non-zero ``echo`` pixels that lie in its ``body`` cells.

    ``cells`` is to ``body`` what ``sizes`` is to ``echo``. The probe's face is cut from the top:
    what lies above a column's first echo, if that echo is in the top seventh of the hull.
    """
    backend = backend_of(echo)
    xp = backend.xp
    echo, body = (xp.ascontiguousarray(stack).view(xp.uint8) for stack in (echo, body))
    fan = xp.zeros(echo.shape, xp.uint8)
    if backend.is_gpu:
        planes, rows, _ = echo.shape
        arrays = echo, body, sizes, cells, xp.empty((planes, 4, rows), xp.int32), fan
        numbers = map(np.int32, (*echo.shape[1:], *body.shape[1:]))
        launch(_SOURCE, "wrap_echoes", (planes,), (_THREADS,), *arrays, *numbers)
    else:
        _wrap(echo, body, sizes, cells, fan)
    return fan.view(xp.bool_)


def erase_marks(pixels: Array, sizes: Array, clean: Array) -> None:
    """Clear, in the contiguous bool stack ``clean``, thin bright strokes and their halo."""
    backend = backend_of(pixels)
    pixels, clean = backend.xp.ascontiguousarray(pixels), clean.view(np.uint8)
    if backend.is_gpu:
        numbers = map(np.int32, (*pixels.shape[1:], _BRIGHT, _WHITE, _STEP, _WIDTH, _HALO))
        launch_by_plane(_SOURCE, "erase_marks", pixels.shape, pixels, sizes, clean, *numbers)
    else:
        _erase(frozen(pixels), sizes, clean)


@compiled
def _speckle(pixels: Array, sizes: Array, out: Array) -> None:
    drifts = np.zeros(pixels.shape[2] + 2, np.uint8)  # entry c + 2 is between columns c and c + 2
    for p in range(len(pixels)):
        rows, columns = sizes[p]
        for c in range(len(drifts)):
            drifts[c] = 0
        for r in range(rows):
            line, found = pixels[p, r], out[p, r]
            for c in range(columns - 2):
                step = np.uint8(max(line[c], line[c + 2]) - min(line[c], line[c + 2]))
                drifts[c + 2] = 255 if np.uint8(step - 1) < _JUMP else 0  # 0 wraps round to 255
            for c in range(columns):
                found[c] = drifts[c] | drifts[c + 2] if line[c] > BLACK else 0


@compiled
def hull_corners(margins: Array, empty: int, corners: Array) -> int:
    """Put the rows at which the margins' convex envelope bends into ``corners``, and count them.

    Rows whose margin is ``empty`` are passed over.
    """
    count = 0
    for r in range(len(margins)):
        if margins[r] == empty:
            continue
        while count > 1:
            a, b = corners[count - 2], corners[count - 1]
            if (margins[b] - margins[a]) * (r - a) < (margins[r] - margins[a]) * (b - a):
                break
            count -= 1
        corners[count] = r
        count += 1
    return count


@compiled
def _straighten(margins: Array, empty: int, corners: Array) -> None:
    """Replace the rows' margins by their convex envelope. ``empty`` marks a row with no echo."""
    count = hull_corners(margins, empty, corners)
    for k in range(count - 1):
        a, b = corners[k], corners[k + 1]
        for r in range(a + 1, b):
            margins[r] = (margins[a] * (b - r) + margins[b] * (r - a) + b - a - 1) // (b - a)


@compiled
def _wrap(echo: Array, body: Array, sizes: Array, grids: Array, fan: Array) -> None:
    planes, most_rows, most_columns = echo.shape
    left, right = np.empty(most_rows, np.int64), np.empty(most_rows, np.int64)
    corners = np.empty(most_rows, np.int64)
    cell_row, cell_column = np.empty(most_rows, np.uint32), np.empty(most_columns, np.uint32)
    for p in range(planes):
        rows, columns = sizes[p]
        for r in range(rows):
            cell_row[r] = (2 * r + 1) * grids[p, 0] // (2 * rows)
        for c in range(columns):
            cell_column[c] = (2 * c + 1) * grids[p, 1] // (2 * columns)
        top, bottom = rows, 0
        for r in range(rows):
            line, cells = echo[p, r], body[p, cell_row[r]]
            left[r] = right[r] = columns
            for c in range(columns):
                if line[c] and cells[cell_column[c]]:
                    left[r] = c
                    break
            if left[r] < columns:
                top, bottom = min(top, r), r + 1
                for c in range(columns):
                    at = np.uint32(columns - 1 - c)
                    if line[at] and cells[cell_column[at]]:
                        right[r] = c
                        break
        _straighten(left[:rows], columns, corners)
        _straighten(right[:rows], columns, corners)
        for r in range(top, bottom):
            span = fan[p, r, left[r] : columns - right[r]]
            for c in range(len(span)):
                span[c] = 1
        for c in range(columns):
            for r in range(top, top + (bottom - top) // 7):
                if echo[p, r, c] and body[p, cell_row[r], cell_column[c]]:
                    for above in range(top, r):
                        fan[p, above, c] = 0
                    break


@compiled
def _erase(pixels: Array, sizes: Array, clean: Array) -> None:
    marks = np.empty(pixels.shape[2], np.uint8)
    for p in range(len(pixels)):
        rows, columns = sizes[p]
        inner = max(columns - 2 * _WIDTH, 0)
        for r in range(_WIDTH, rows - _WIDTH):
            above, line, below = pixels[p, r - _WIDTH], pixels[p, r], pixels[p, r + _WIDTH]
            found = np.uint8(0)
            for c in range(inner):
                value = line[c + _WIDTH]
                limit = np.uint8(value - _STEP)
                upright = (value >= _BRIGHT) & (max(line[c], line[c + 2 * _WIDTH]) <= limit)
                level = (value >= _WHITE) & (max(above[c + _WIDTH], below[c + _WIDTH]) <= limit)
                marks[c] = upright | level
                found = np.uint8(found | marks[c])
            if not found:
                continue
            for c in range(_WIDTH, inner + _WIDTH):
                if marks[c - _WIDTH]:
                    for i in range(max(r - _HALO, 0), min(r + _HALO + 1, rows)):
                        for j in range(max(c - _HALO, 0), min(c + _HALO + 1, columns)):
                            clean[p, i, j] = 0
