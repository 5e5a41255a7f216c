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
def measure_black(image: Array, bounds: Bounds, white: int) -> tuple[float, float]:
    """The grey value above which there is an echo, and the mean step between pixels of noise.

    Two opposite sides that are evenly dark are a border, and show the screen's level of black.
    """
    top, bottom, left, right = bounds
    inner = image[top:bottom, left:right]
    level, upright = _measure_border(inner, white), _measure_border(inner.T, white)
    black, noise = max(level[0], upright[0]), max(level[1], upright[1])
    return black + noise / 2 + _FAINTEST * white, noise


@compiled
def bright_bounds(image: Array, bounds: Bounds, level: float) -> Bounds:
    """The box round all pixels above ``level``, or ``bounds`` if there are none."""
    top, bottom, left, right = bounds
    rows, columns = np.zeros(bottom - top, np.uint8), np.zeros(right - left, np.uint8)
    for r in range(top, bottom):
        line, brightest = image[r, left:right], np.uint8(0)
        for c in range(len(line)):
            columns[c], brightest = max(columns[c], line[c]), max(brightest, line[c])
        rows[r - top] = brightest
    down, across = np.flatnonzero(rows > level), np.flatnonzero(columns > level)
    if not len(down):
        return bounds
    return top + down[0], top + down[-1] + 1, left + across[0], left + across[-1] + 1


@compiled
def _is_blank(line: Array) -> bool:
    differs = np.uint8(0)
    for c in range(len(line)):
        differs = np.uint8(differs | (line[c] ^ line[0]))
    return bool(differs == 0 and line[0] <= _VIDEO_BLACK)


@compiled
def _measure_border(image: Array, white: int) -> tuple[float, float]:
    """The level and the noise of the first and last rows if they are a border, else zeros."""
    if image.shape[1] < 2 * _STRETCHES:
        return 0.0, 0.0
    edges = even_edges(0, image.shape[1], _STRETCHES)
    means, steps = np.empty(2 * _STRETCHES), np.empty(2 * _STRETCHES)
    for k in range(2 * _STRETCHES):
        line = image[k % 2 * (len(image) - 1), edges[k // 2] : edges[k // 2 + 1]]
        total, change = np.int64(line[0]), np.int64(0)
        for c in range(1, len(line)):
            total, change = total + line[c], change + abs(np.int64(line[c]) - np.int64(line[c - 1]))
        means[k], steps[k] = total / len(line), change / (len(line) - 1)
    # The fan or a banner may touch a third of the border.
    low, high = _ranked(means, 2), _ranked(means, 11)
    if high - low > _BORDER_SPREAD * white or high > _PALEST_BORDER * white:
        return 0.0, 0.0
    return _ranked(means, 6), _ranked(steps, 6)


@compiled
def _ranked(values: Array, rank: int) -> float:
    """``np.sort(values)[rank]`` for a few values. Sorting takes seconds to compile."""
    found = -np.inf
    for value in values:
        smaller = 0
        for other in values:
            smaller += other < value
        if smaller <= rank:
            found = max(found, value)
    return float(found)
