"""Find lines of burned-in lettering on a coarse grid of blocks, and the grey to cover them with.

A line of letters is dense in drawn edges that run both ways. A ruler or a layer of tissue has
edges that run one way, and a caliper is too short.
"""

from functools import cache

import numpy as np

from ovgpu.backend import Array, backend_of
from ovgpu.backend.transfer import constant
from ovgpu.kernels.strokes import count_stroke_edges

_LEAST_SIDE = 12
"""Pixels. Smaller blocks are joined into cells, or they would hold too few edges to judge by."""
_WIDEST_SIDE = 26
"""Pixels. Letters' edges are lines, so in larger cells they count by the side, not by the area."""
_ONE_WAY = 6
"""A cell's edges count for at most this many times those of its rarer direction."""
_LETTER, _DENSEST = 25, 165
"""Edges in 1,000 pixels: the least for part of a letter, and the most that one cell counts for."""
_LINE, _LINE_IF_JOINED = 300, 200
"""The least sum of a line's cells, which one caliper cannot reach. In small scans a name spans
fewer cells, and fewer of its edges are clear."""
_LINE_REACH = 3
"""A line is this many cells to either side of its middle."""
_MARGIN_ACROSS, _MARGIN_ALONG = 1, 2
"""Cells covered around letters. They hide the word's profile, and letters of the tissue's grey."""
_FILL_REACH, _SHOWN_WEIGHT = 2, 64


def find_lettering(
    pixels: Array, fan: Array, boxes: Array, shape: tuple[int, int], grids: Array
) -> Array:
    """Bool ``(plane, *shape)``: the blocks to cover. The arguments are `count_stroke_edges`'s."""
    xp = backend_of(pixels).xp
    block = boxes[:, 2:] / grids
    joined = xp.ceil(_LEAST_SIDE / block)
    sides, cells = block * joined, xp.ceil(grids / joined)
    boxes = xp.concatenate([boxes[:, :2], sides * cells], axis=1)
    upright, level = count_stroke_edges(pixels, fan, boxes, shape, cells)
    edges = xp.minimum(upright + level, _ONE_WAY * xp.minimum(upright, level))
    area = sides[:, 0] * xp.minimum(sides[:, 1], _WIDEST_SIDE)
    density = xp.minimum((edges * (1000 / area)[:, None, None]).astype(np.int32), _DENSEST)
    least = xp.where(joined.max(axis=1) > 1, _LINE_IF_JOINED, _LINE)[:, None, None]

    cover = xp.zeros(density.shape, np.float32)
    for turn in (1, -1):  # level lines, then upright ones
        line = (0, _LINE_REACH)[::turn]
        in_line = _window_sums(_window_sums(density, *line) > least, *line) > 0
        letters = in_line & (density > _LETTER)
        cover += _window_sums(letters, *(_MARGIN_ACROSS, _MARGIN_ALONG)[::turn])

    rows, columns = (xp.arange(shape[k]) // joined[:, k, None].astype(np.int32) for k in (0, 1))
    return (cover > 0)[xp.arange(len(cover))[:, None, None], rows[:, :, None], columns[:, None]]


def fill_blocks(grey: Array, shown: Array, covered: Array) -> Array:
    """``grey``, with each block that is ``covered`` or not ``shown`` filled from those around it.

    Covered blocks have little weight, and matter only deep inside a cover, 25 at a time.
    """
    xp = backend_of(grey).xp
    weights = shown * xp.where(covered, np.float32(1), np.float32(_SHOWN_WEIGHT))
    total, weight = (_window_sums(x, _FILL_REACH, _FILL_REACH) for x in (weights * grey, weights))
    return xp.where(covered | ~shown, (total / xp.maximum(weight, 1)).astype(np.uint8), grey)


def _window_sums(blocks: Array, rows: int, columns: int) -> Array:
    """Sums over this reach to either side. Whole numbers below 2^24 add exactly in any order."""
    down, across = (
        constant(_band(cells, reach), blocks)
        for cells, reach in zip(blocks.shape[-2:], (rows, columns), strict=True)
    )
    return down @ blocks.astype(np.float32, copy=False) @ across


@cache
def _band(cells: int, reach: int) -> Array:
    places = np.arange(cells)
    return (abs(places[:, None] - places) <= reach).astype(np.float32)
