"""The box round the echoes of one image, without the rest of the scanner's screen.

Coarse cells tell tissue from text and bars, and each side is then followed out to its last pixel.
No step prefers a direction, so a turned image gives the turned box exactly.
"""

from typing import NamedTuple

import numpy as np

from ovgpu.backend import Array
from ovgpu.backend.jit import compiled
from ovgpu.preprocess.border import Bounds, echo_floor, even_edges, strip_padding

_CELLS_ACROSS, _SMALLEST_CELL, _LARGEST_CELL = 64, 3, 8
_DARK, _SMOOTH, _SPECKLED = 0, 1, 2
_LETTER, _BANNER = 0.4, 0.08
"""Of white: the least brightness of text, and of a banner."""
_PEER, _FRAGMENT = 4, 60
"""A body this many times lighter than the heaviest is a picture too, or may be a piece of one."""
_STRIP = 5
"""A body this many times longer than wide may be a banner or a bar."""
_RINGING = 0.2
"""Of the brightness inside an edge: what JPEG may spill beyond it."""
_RUN = 7


class Echoes(NamedTuple):
    """Where an image has echoes."""

    bounds: Bounds
    floor: float
    """The grey value above which there is an echo."""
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
    return Echoes(*_find(image, bounds, white, projected)) if white else None


@compiled
def _find(
    image: Array, bounds: Bounds, white: int, projected: bool
) -> tuple[Bounds, float, int, Array, Array, Array]:
    top, bottom, left, right = bounds
    floor = echo_floor(image, bounds, white)
    cell = int(np.sqrt((bottom - top) * (right - left))) // _CELLS_ACROSS
    cell = min(max(cell, _SMALLEST_CELL), _LARGEST_CELL)
    rows = even_edges(top, bottom, max((bottom - top) // cell - 1, 0) | 1)
    columns = even_edges(left, right, max((right - left) // cell - 1, 0) | 1)
    kinds = _classify_cells(image, rows, columns, floor, white)
    # Beside speckle, smooth areas are banners. Without it, the picture itself is drawn or smoothed.
    speckled = not projected and 2 * np.sum(kinds == _SPECKLED) > np.sum(kinds == _SMOOTH)
    lit = (kinds >= (_SPECKLED if speckled else _SMOOTH)).view(np.uint8)
    tissue = _main_bodies(_open(lit), kinds)
    if tissue.any():
        banner = _BANNER * white if speckled else 255.0
        inner = image[top:bottom, left:right]
        first, last = _row_span(inner, tissue, rows - top, columns - left, floor, banner)
        start, stop = _row_span(inner.T, tissue.T, columns - left, rows - top, floor, banner)
        bounds = (top + first, top + last, left + start, left + stop)
    return bounds, floor, white, tissue, rows, columns


@compiled
def _classify_cells(image: Array, rows: Array, columns: Array, floor: float, white: int) -> Array:
    """Text counts as dark: its cells hold both bright strokes and black."""
    top, bottom, left, right = rows[0], rows[-1], columns[0], columns[-1]
    kinds = np.zeros((len(rows) - 1, len(columns) - 1), np.uint8)
    width, black, letter = right - left, np.uint8(floor), np.uint8(_LETTER * white)
    total, counts = np.empty(width, np.uint16), np.empty((3, width), np.uint8)
    dark, bright, rough = counts[0], counts[1], counts[2]
    for i in range(len(kinds)):
        total[:] = 0
        counts[:] = 0
        for r in range(rows[i], rows[i + 1]):
            line = image[r, left:right]
            for c in range(width):
                total[c] += line[c]
            for c in range(width):
                dark[c] += line[c] <= black
                bright[c] += line[c] > letter
            if top < r < bottom - 1:
                above, below = image[r - 1, left + 1 : right], image[r + 1, left + 1 : right]
                after, inner = line[2:], rough[1:]
                for c in range(width - 2):
                    inner[c] += (above[c] != below[c]) & (line[c] != after[c])
        for j in range(kinds.shape[1]):
            level = darks = brights = roughs = 0
            for c in range(np.uint64(columns[j] - left), np.uint64(columns[j + 1] - left)):
                level += total[c]
                darks += dark[c]
                brights += bright[c]
                roughs += rough[c]
            area = (rows[i + 1] - rows[i]) * (columns[j + 1] - columns[j])
            if level > floor * area and not (brights and 8 * darks > area):
                # Faint echoes have too few grey values to look rough.
                drawn = 4 * roughs < area and level > _BANNER * white * area
                kinds[i, j] = _SMOOTH if drawn else _SPECKLED
    return kinds


@compiled
def _open(cells: Array) -> Array:
    """Morphological opening by 3 x 3 cells."""
    return grow(grow(cells ^ np.uint8(1)) ^ np.uint8(1))


@compiled
def grow(cells: Array) -> Array:
    rows, columns = cells.shape
    out, line = np.empty_like(cells), np.zeros(columns + 2, np.uint8)
    for i in range(rows):
        above, here, below = cells[max(i - 1, 0)], cells[i], cells[min(i + 1, rows - 1)]
        for j in range(columns):
            line[j + 1] = above[j] | here[j] | below[j]
        for j in range(columns):
            out[i, j] = line[j] | line[j + 1] | line[j + 2]
    return out


@compiled
def _label(cells: Array, kinds: Array) -> tuple[Array, Array]:
    """Labels from 1, and for each body its bounds and its weight, in which speckle counts most."""
    rows, columns = cells.shape
    labels, stack = np.zeros(cells.shape, np.int32), np.empty((cells.size, 2), np.int64)
    bodies, count = np.empty((cells.size // 4 + 1, 5), np.int64), 0
    for i in range(rows):
        for j in range(columns):
            if not cells[i, j] or labels[i, j]:
                continue
            count += 1
            top, bottom, left, right, weight = i, i, j, j, 0
            labels[i, j], stack[0, 0], stack[0, 1], waiting = count, i, j, 1
            while waiting:
                waiting -= 1
                r, c = int(stack[waiting, 0]), int(stack[waiting, 1])
                bottom, left, right = max(bottom, r), min(left, c), max(right, c)
                weight += 32 if kinds[r, c] == _SPECKLED else 1
                for y, x in ((r - 1, c), (r + 1, c), (r, c - 1), (r, c + 1)):
                    if 0 <= y < rows and 0 <= x < columns and cells[y, x] and not labels[y, x]:
                        labels[y, x], stack[waiting, 0], stack[waiting, 1] = count, y, x
                        waiting += 1
            for k, value in enumerate((top, bottom + 1, left, right + 1, weight)):
                bodies[count - 1, k] = value
    return labels, bodies[:count]


@compiled
def _main_bodies(cells: Array, kinds: Array) -> Array:
    """The heaviest bodies, and the pieces that a cyst or a shadow has cut off them."""
    labels, bodies = _label(cells, kinds)
    weights = np.zeros(len(bodies))
    for k, (top, bottom, left, right, weight) in enumerate(bodies):
        short, long = min(bottom - top, right - left), max(bottom - top, right - left)
        weights[k] = weight * min(1.0, _STRIP * short / long) ** 2
    heaviest = weights.max() if len(bodies) else 0.0
    kept = np.zeros(len(bodies) + 1, np.uint8)
    first, last, start, stop = cells.shape[0], 0, cells.shape[1], 0
    for k, (top, bottom, left, right, _) in enumerate(bodies):
        if _PEER * weights[k] >= heaviest:
            kept[k + 1] = 1
            first, last = min(first, top), max(last, bottom)
            start, stop = min(start, left), max(stop, right)
    for k, (top, bottom, left, right, _) in enumerate(bodies):
        in_line = _is_in_line(top, bottom, first, last) or _is_in_line(left, right, start, stop)
        if in_line and _FRAGMENT * weights[k] >= heaviest:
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
    image: Array, tissue: Array, rows: Array, columns: Array, floor: float, banner: float
) -> tuple[int, int]:
    """The first row of the tissue, and the one after its last."""
    height = len(image)
    first = _first_row(image, tissue, rows, columns, floor, banner)
    return first, height - _first_row(image[::-1], tissue[::-1], rows, columns, floor, banner)


@compiled
def _first_row(
    image: Array, tissue: Array, rows: Array, columns: Array, floor: float, banner: float
) -> int:
    """Climb from the top cells of tissue for as long as the pixels above them hold echoes."""
    i = 0
    while not tissue[i].any():
        i += 1
    first, j = len(image), 0
    while j < tissue.shape[1]:
        start = j
        while j < tissue.shape[1] and tissue[i, j]:
            j += 1
        if j > start:
            strip = image[:, columns[max(start - 1, 0)] : columns[min(j + 1, tissue.shape[1])]]
            r = rows[i + 1] - 1
            inside = image[r : rows[min(i + 2, len(tissue))], columns[start] : columns[j]].mean()
            least = floor + _RINGING * max(inside - floor, 0)
            while r > 0 and _holds_echo(strip[r - 1], least if r <= rows[i] else floor, banner):
                r -= 1
            first = min(first, r)
        j += 1
    return first


@compiled
def _holds_echo(line: Array, least: float, banner: float) -> bool:
    """Whether some run of pixels is brighter than ``least``, and the line is no flat banner."""
    run = min(_RUN, len(line))
    total = best = 0
    flat = line[0] > banner
    for c in range(len(line)):
        total += line[c]
        if c >= run:
            total -= line[c - run]
        best = max(best, total)
        flat &= line[c] == line[0]
    return bool(best > least * run and not flat)
