"""The box round the echoes of one image, without the rest of the scanner's screen.

Coarse cells tell tissue from text and bars, and each side is then followed out to its last pixel.
No step prefers a direction, so a turned image gives the turned box exactly.
"""

from typing import NamedTuple

import numpy as np

from ovgpu.backend import Array
from ovgpu.backend.jit import compiled
from ovgpu.preprocess.border import Bounds, bright_bounds, even_edges, measure_black, strip_padding

_CELLS_ACROSS, _SMALLEST_CELL, _LARGEST_CELL = 64, 3, 8
_DARK, _SMOOTH, _SPECKLED = 0, 1, 2
_LETTER, _BANNER = 0.4, 0.08
"""Of white: the least brightness of text, and of a banner."""
_PEER, _FRAGMENT = 4, 60
"""A body this many times lighter than the heaviest is a picture too, or may be a piece of one."""
_DRAWN = 0.002
"""What a cell weighs in a body with no speckle, such as a button."""
_STRIP = 5
"""A body this many times longer than wide may be a banner or a bar."""
_HALO = 0.03
"""Of the brightest pixel nearby: the mean of a cell that holds only what JPEG spilled."""
_RINGING = 0.2
"""Of the brightness inside an edge: what JPEG may spill beyond it."""
_RUN = 7
_FAINT, _VISIBLE = 0.04, 0.1
"""Of white: echoes that a lower gain may erase, and what shows at any gain."""
_SNAP, _SNAP_FAINT = 0.04, 0.15
"""Of the box: a side this near the outermost visible pixel moves out to it, and so stays put when
the gain changes. Where echoes fade out, their end is less sure."""


class _Levels(NamedTuple):
    floor: float
    faint: float
    banner: float


class Echoes(NamedTuple):
    """Where an image has echoes."""

    bounds: Bounds
    floor: float
    """The grey value above which a single pixel is an echo."""
    white: int
    tissue: Array
    """Uint8 cells: 1 on the bodies of tissue."""
    rows: Array
    """The edges of the cells, in pixels."""
    columns: Array


def find_echoes(image: Array, bounds: Bounds, *, projected: bool = False) -> Echoes | None:
    """The echoes within ``bounds`` of a `frozen` uint8 image, or None if it has none.

    A ``projected`` volume may have lost its speckle, so that smooth areas are no banners.
    """
    bounds, white = strip_padding(image, bounds)
    if not white:
        return None
    echoes = Echoes(*_find(image, bounds, white, projected))
    return echoes if echoes.tissue.any() else None


@compiled
def _find(
    image: Array, bounds: Bounds, white: int, projected: bool
) -> tuple[Bounds, float, int, Array, Array, Array]:
    top, bottom, left, right = bounds
    floor, noise = measure_black(image, bounds, white)
    cell = int(np.sqrt((bottom - top) * (right - left))) // _CELLS_ACROSS
    cell = min(max(cell, _SMALLEST_CELL), _LARGEST_CELL)
    rows = even_edges(top, bottom, max((bottom - top) // cell - 1, 0) | 1)
    columns = even_edges(left, right, max((right - left) // cell - 1, 0) | 1)
    kinds = _classify_cells(_summarise_cells(image, rows, columns, floor, noise), floor, white)
    # Beside speckle, smooth areas are banners. Without it, the picture itself is drawn or smoothed.
    speckled = not projected and 2 * np.sum(kinds == _SPECKLED) > np.sum(kinds == _SMOOTH)
    lit = np.minimum(kinds, np.uint8(1))
    if speckled:
        _clear_banners(kinds, lit)
        _clear_banners(kinds.T, lit.T)
    tissue = _main_bodies(_open(lit), kinds)
    if tissue.any():
        levels = _Levels(floor, _FAINT * white, _BANNER * white if speckled else 255.0)
        inner, rows_in, columns_in = image[top:bottom, left:right], rows - top, columns - left
        up, down, before, after = bright_bounds(image, bounds, floor + _VISIBLE * white)
        first, last = _row_span(inner, tissue, rows_in, columns_in, levels, up - top, down - top)
        start, stop = _row_span(
            inner.T, tissue.T.copy(), columns_in, rows_in, levels, before - left, after - left
        )
        bounds = (top + first, top + last, left + start, left + stop)
    return bounds, floor + noise, white, tissue, rows, columns


@compiled
def _summarise_cells(
    image: Array, rows: Array, columns: Array, floor: float, noise: float
) -> Array:
    """Each cell's mean, its maximum, and the shares of its pixels that are black and rough."""
    top, bottom, left, right = rows[0], rows[-1], columns[0], columns[-1]
    cells = np.empty((4, len(rows) - 1, len(columns) - 1), np.float32)
    width, black, step = right - left, np.uint8(floor), np.uint8(2 * noise)
    total, counts = np.empty(width, np.uint16), np.empty((3, width), np.uint8)
    high, dark, rough = counts[0], counts[1], counts[2]
    for i in range(len(rows) - 1):
        total[:] = 0
        counts[:] = 0
        for r in range(rows[i], rows[i + 1]):
            line = image[r, left:right]
            for c in range(width):
                total[c] += line[c]
            for c in range(width):
                high[c] = max(high[c], line[c])
                dark[c] += line[c] <= black
            if top < r < bottom - 1:
                above, below = image[r - 1, left + 1 : right], image[r + 1, left + 1 : right]
                after, inner = line[2:], rough[1:]
                for c in range(width - 2):
                    down = np.uint8(max(above[c], below[c]) - min(above[c], below[c]))
                    across = np.uint8(max(line[c], after[c]) - min(line[c], after[c]))
                    inner[c] += min(down, across) > step
        for j in range(len(columns) - 1):
            level = peak = darks = roughs = 0
            for c in range(np.uint64(columns[j] - left), np.uint64(columns[j + 1] - left)):
                level, peak = level + total[c], max(peak, high[c])
                darks, roughs = darks + dark[c], roughs + rough[c]
            area = (rows[i + 1] - rows[i]) * (columns[j + 1] - columns[j])
            cells[0, i, j], cells[1, i, j] = level / area, peak
            cells[2, i, j], cells[3, i, j] = darks / area, roughs / area
    return cells


@compiled
def _classify_cells(cells: Array, floor: float, white: int) -> Array:
    """Text counts as dark, and so does the halo that JPEG leaves round anything bright."""
    mean, peak, dark, rough = cells[0], cells[1], cells[2], cells[3]
    nearby, kinds = grow(peak.astype(np.uint8)), np.zeros(mean.shape, np.uint8)
    for i in range(len(kinds)):
        for j in range(kinds.shape[1]):
            text = peak[i, j] > _LETTER * white and dark[i, j] > 1 / 4
            if mean[i, j] > floor + _HALO * nearby[i, j] and not text:
                # Faint echoes have too few grey values to look rough.
                drawn = rough[i, j] < 1 / 4 and mean[i, j] > _BANNER * white
                kinds[i, j] = _SMOOTH if drawn else _SPECKLED
    return kinds


@compiled
def _clear_banners(kinds: Array, lit: Array) -> None:
    """Clear the smooth cells of rows that are lit from end to end, and mostly smooth."""
    width = kinds.shape[1]
    for i in range(len(kinds)):
        dark = smooth = 0
        for j in range(width):
            dark, smooth = dark + (kinds[i, j] == _DARK), smooth + (kinds[i, j] == _SMOOTH)
        if 10 * dark < width < 2 * smooth:
            for j in range(width):
                lit[i, j] &= kinds[i, j] != _SMOOTH
        if 4 * smooth > 3 * width:
            # The cells beside it hold some of it. Their echoes are found again pixel by pixel.
            lit[max(i - 2, 0) : i + 3] = 0


@compiled
def _open(cells: Array) -> Array:
    """Morphological opening by 3 x 3 cells."""
    return grow(grow(cells ^ np.uint8(1)) ^ np.uint8(1))


@compiled
def grow(cells: Array) -> Array:
    """The maximum of each 3 x 3 uint8 cells."""
    rows, columns = cells.shape
    out, line = np.empty_like(cells), np.zeros(columns + 2, np.uint8)
    for i in range(rows):
        above, here, below = cells[max(i - 1, 0)], cells[i], cells[min(i + 1, rows - 1)]
        for j in range(columns):
            line[j + 1] = max(above[j], here[j], below[j])
        for j in range(columns):
            out[i, j] = max(line[j], line[j + 1], line[j + 2])
    return out


@compiled
def _label(cells: Array, kinds: Array) -> tuple[Array, Array]:
    """Labels from 1, and each body's bounds, area and speckled area, all in cells."""
    rows, columns = cells.shape
    labels, stack = np.zeros(cells.shape, np.int32), np.empty((cells.size, 2), np.int64)
    bodies, count = np.empty((cells.size // 2 + 1, 6), np.int64), 0
    for i in range(rows):
        for j in range(columns):
            if not cells[i, j] or labels[i, j]:
                continue
            count += 1
            top, bottom, left, right, area, speckled = i, i, j, j, 0, 0
            labels[i, j], stack[0, 0], stack[0, 1], waiting = count, i, j, 1
            while waiting:
                waiting -= 1
                r, c = int(stack[waiting, 0]), int(stack[waiting, 1])
                bottom, left, right = max(bottom, r), min(left, c), max(right, c)
                area, speckled = area + 1, speckled + (kinds[r, c] == _SPECKLED)
                for y, x in ((r - 1, c), (r + 1, c), (r, c - 1), (r, c + 1)):
                    if 0 <= y < rows and 0 <= x < columns and cells[y, x] and not labels[y, x]:
                        labels[y, x], stack[waiting, 0], stack[waiting, 1] = count, y, x
                        waiting += 1
            for k, value in enumerate((top, bottom + 1, left, right + 1, area, speckled)):
                bodies[count - 1, k] = value
    return labels, bodies[:count]


@compiled
def _main_bodies(cells: Array, kinds: Array) -> Array:
    """The heaviest bodies, and the pieces that a cyst or a shadow has cut off them."""
    labels, bodies = _label(cells, kinds)
    weights = np.zeros(len(bodies))
    for k, (top, bottom, left, right, area, speckled) in enumerate(bodies):
        short, long = min(bottom - top, right - left), max(bottom - top, right - left)
        texture = _DRAWN + (speckled / area) ** 4
        weights[k] = area * texture * min(1.0, _STRIP * short / long) ** 2
    heaviest = weights.max() if len(bodies) else 0.0
    kept = np.zeros(len(bodies) + 1, np.uint8)
    first, last, start, stop = cells.shape[0], 0, cells.shape[1], 0
    for k, (top, bottom, left, right, _, _) in enumerate(bodies):
        if _PEER * weights[k] >= heaviest:
            kept[k + 1] = 1
            first, last = min(first, top), max(last, bottom)
            start, stop = min(start, left), max(stop, right)
    for k, (top, bottom, left, right, _, _) in enumerate(bodies):
        in_line = _is_in_line(top, bottom, first, last) or _is_in_line(left, right, start, stop)
        gap = max(top - last, first - bottom, left - stop, start - right)
        near = gap <= max(last - first, stop - start)
        if in_line and near and _FRAGMENT * weights[k] >= heaviest:
            kept[k + 1] = 1
    tissue = np.empty_like(cells)
    for i in range(cells.shape[0]):
        for j in range(cells.shape[1]):
            tissue[i, j] = kept[labels[i, j]]
    return tissue


@compiled
def _is_in_line(start: int, stop: int, main_start: int, main_stop: int) -> bool:
    """Whether a span reaches the middle half of the main one, and is not much longer."""
    quarter = (main_stop - main_start) / 4
    within = start >= main_start - 2 * quarter and stop <= main_stop + 2 * quarter
    return within and start < main_stop - quarter and stop > main_start + quarter


@compiled
def _row_span(
    image: Array, tissue: Array, rows: Array, columns: Array, levels: _Levels, top: int, bottom: int
) -> tuple[int, int]:
    """The tissue's first row and the one after its last, snapped to ``top`` and ``bottom``."""
    first, first_faint = _first_row(image, tissue, rows, columns, levels)
    margin, last_faint = _first_row(image[::-1], tissue[::-1].copy(), rows, columns, levels)
    last = len(image) - margin
    length = last - first
    if first - top <= (_SNAP_FAINT if first_faint else _SNAP) * length:
        first = min(first, top)
    if bottom - last <= (_SNAP_FAINT if last_faint else _SNAP) * length:
        last = max(last, bottom)
    return first, last


@compiled
def _first_row(
    image: Array, tissue: Array, rows: Array, columns: Array, levels: _Levels
) -> tuple[int, bool]:
    """Climb from the top cells of tissue for as long as the pixels above them hold echoes.

    Also tells whether those cells are faint.
    """
    i = 0
    while not tissue[i].any():
        i += 1
    first, faint, j = len(image), False, 0
    while j < tissue.shape[1]:
        start = j
        while j < tissue.shape[1] and tissue[i, j]:
            j += 1
        if j > start:
            strip = image[:, columns[max(start - 1, 0)] : columns[min(j + 1, tissue.shape[1])]]
            r, deep = rows[i], rows[min(i + 2, len(tissue))]
            inside = image[r:deep, columns[start] : columns[j]].mean()
            least = levels.floor + _RINGING * max(inside - levels.floor, 0)
            while r < rows[i + 1] - 1 and _brightest_run(strip[r]) <= least:
                r += 1
            while r > 0 and _brightest_run(strip[r - 1]) > least:
                if _starts_banner(strip[r - 1], strip[r], levels):
                    break
                r -= 1
            first, faint = min(first, r), faint or inside < levels.floor + levels.faint
        j += 1
    return first, faint


@compiled
def _brightest_run(line: Array) -> float:
    """The highest mean of a few neighbouring pixels."""
    run = min(_RUN, len(line))
    total = best = 0
    for c in range(len(line)):
        total += line[c]
        if c >= run:
            total -= line[c - run]
        best = max(best, total)
    return best / run


@compiled
def _starts_banner(line: Array, previous: Array, levels: _Levels) -> bool:
    """Whether the line is of one bright grey, and differs sharply from the one before."""
    grey = np.int64(line[0])
    if grey <= levels.banner or line.min() != line.max():
        return False
    return bool(max(previous.max() - grey, grey - previous.min()) > levels.faint)
