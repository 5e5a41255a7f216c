"""The empty border of a screen: how far it reaches, and how black it is."""

import numpy as np

from ovgpu.backend import Array
from ovgpu.backend.jit import compiled

Bounds = tuple[int, int, int, int]
"""Top, bottom, left and right, as in slices."""

_VIDEO_BLACK = 18
"""Video stores black as 16, give or take its rounding."""
_FAINTEST = 0.003
"""Of white: the faintest echo."""
_PALEST_BORDER, _BORDER_SPREAD = 0.12, 0.012
"""Of white: how bright a noisy border may be, and how far its parts may differ."""
_STRETCHES = 9


@compiled
def even_edges(start: int, stop: int, count: int) -> Array:
    """The edges of an odd ``count`` of near-equal parts. They are the same from either end."""
    edges = np.empty(count + 1, np.int64)
    for k in range(count // 2 + 1):
        offset = (2 * k * (stop - start) + count) // (2 * count)
        edges[k], edges[count - k] = start + offset, stop - offset
    return edges


@compiled
def strip_padding(image: Array, bounds: Bounds) -> tuple[Bounds, int]:
    """``bounds`` less outer lines of one black value, and the brightest value (0 if none is left).

    All that follows is measured from these bounds, which is why padding changes nothing.
    """
    top, bottom, left, right = bounds
    while True:
        before = (top, bottom, left, right)
        while top < bottom and left < right and _is_blank(image[top, left:right]):
            top += 1
        while top < bottom and left < right and _is_blank(image[bottom - 1, left:right]):
            bottom -= 1
        if top == bottom or left == right:
            return bounds, 0
        low, high = np.full(right - left, 255, np.uint8), np.zeros(right - left, np.uint8)
        for r in range(top, bottom):
            line = image[r, left:right]
            for c in range(len(line)):
                low[c], high[c] = min(low[c], line[c]), max(high[c], line[c])
        kept = np.flatnonzero((low != high) | (high > _VIDEO_BLACK))
        if not len(kept):
            return bounds, 0
        left, right = left + kept[0], left + kept[-1] + 1
        if before[2:] == (left, right):
            return (top, bottom, left, right), int(high.max())


@compiled
def echo_floor(image: Array, bounds: Bounds, white: int) -> float:
    """The grey value above which there is an echo.

    Two opposite sides that are evenly dark are a border, and show the screen's level of black.
    """
    top, bottom, left, right = bounds
    inner = image[top:bottom, left:right]
    black = max(_border_level(inner, white), _border_level(inner.T, white))
    return float(black + _FAINTEST * white)


@compiled
def _is_blank(line: Array) -> bool:
    differs = np.uint8(0)
    for c in range(len(line)):
        differs = np.uint8(differs | (line[c] ^ line[0]))
    return bool(differs == 0 and line[0] <= _VIDEO_BLACK)


@compiled
def _border_level(image: Array, white: int) -> float:
    """The level of the first and last rows if they are a border, else 0."""
    if image.shape[1] < 2 * _STRETCHES:
        return 0.0
    edges = even_edges(0, image.shape[1], _STRETCHES)
    means = np.empty(2 * _STRETCHES)
    for side, row in enumerate((0, len(image) - 1)):
        for k in range(_STRETCHES):
            means[side * _STRETCHES + k] = image[row, edges[k] : edges[k + 1]].mean()
    # The fan or a banner may touch a third of the border.
    ranked = np.sort(means)
    low, middle, high = ranked[2], ranked[6], ranked[11]
    even = high - low <= _BORDER_SPREAD * white and high <= _PALEST_BORDER * white
    return float(middle) if even else 0.0
