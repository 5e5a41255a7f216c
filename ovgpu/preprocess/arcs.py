"""Signs of the fan in the echoes themselves: speckle and layers lie in arcs round the probe."""

import numpy as np

from ovgpu.backend import Array
from ovgpu.backend.jit import compiled, compiled_sums
from ovgpu.preprocess.border import Bounds, even_edges

_BLOCKS = 13
_STEEPEST = 0.08
"""Of white: gradients are clipped here, so that text and calipers count no more than speckle."""
_ASIDE = (-0.2, -0.1, 0.0, 0.1, 0.2)
_BEHIND = (0.0, 0.12, 0.35, 0.8)
"""Where the apex is sought: from the middle of a side in widths, and behind it in depths."""


@compiled
def arc_scores(image: Array, bounds: Bounds, floor: float, white: int) -> Array:
    """How much better beams from one apex explain the grain than parallel beams do.

    For an apex beyond the top, bottom, left and right.
    """
    top, bottom, left, right = bounds
    scores = np.zeros(4)
    if min(bottom - top, right - left) < 2 * _BLOCKS + 2:
        return scores
    rows, columns = (
        even_edges(top + 1, bottom - 1, _BLOCKS),
        even_edges(left + 1, right - 1, _BLOCKS),
    )
    straight, oblique, count = _grain(image, rows, columns, floor, max(int(_STEEPEST * white), 1))
    parallel = np.hypot(straight.sum(), oblique.sum())
    height, width = bottom - top, right - left
    for side in range(4):
        best = -np.inf
        for aside in _ASIDE:
            for behind in _BEHIND:
                out = (0.5 + behind) * (1 if side % 2 else -1)
                row, column = (out, aside) if side < 2 else (aside, out)
                best = max(best, _agreement(straight, oblique, row, column, height / width))
        scores[side] = (best - parallel) / max(count, 1)
    return scores


@compiled
def _grain(
    image: Array, rows: Array, columns: Array, floor: float, steepest: int
) -> tuple[Array, Array, int]:
    """Each block's structure tensor as coherence times cos 2a and sin 2a, where a is the angle of
    its gradients from the rows' axis; and how many blocks hold echoes."""
    left, right = columns[0], columns[-1]
    straight, oblique, count = np.zeros((_BLOCKS, _BLOCKS)), np.zeros((_BLOCKS, _BLOCKS)), 0
    sums = np.empty((4, right - left), np.int32)
    downs, acrosses, mixed, levels = sums[0], sums[1], sums[2], sums[3]
    low, high = np.int16(-steepest), np.int16(steepest)
    for i in range(_BLOCKS):
        sums[:] = 0
        for r in range(rows[i], rows[i + 1]):
            above, below = image[r - 1, left:right], image[r + 1, left:right]
            before, after = image[r, left - 1 : right], image[r, left + 1 : right + 1]
            for c in range(right - left):
                down = min(max(np.int16(np.int16(below[c]) - np.int16(above[c])), low), high)
                across = min(max(np.int16(np.int16(after[c]) - np.int16(before[c])), low), high)
                downs[c] += np.int16(down * down)
                acrosses[c] += np.int16(across * across)
                mixed[c] += np.int16(down * across)
            line = before[1:]
            for c in range(right - left):
                levels[c] += line[c]
        for j in range(_BLOCKS):
            a = b = m = level = 0
            for c in range(columns[j] - left, columns[j + 1] - left):
                a, b, m, level = a + downs[c], b + acrosses[c], m + mixed[c], level + levels[c]
            area = (rows[i + 1] - rows[i]) * (columns[j + 1] - columns[j])
            if level > 3 * floor * area:
                straight[i, j], oblique[i, j] = (a - b) / max(a + b, 1), 2 * m / max(a + b, 1)
                count += 1
    return straight, oblique, count


@compiled_sums
def _agreement(straight: Array, oblique: Array, row: float, column: float, aspect: float) -> float:
    """The sum of coherence times cos 2d, where d is the angle between gradient and beam."""
    total = 0.0
    for i in range(_BLOCKS):
        down = ((i - _BLOCKS // 2) / _BLOCKS - row) * aspect
        for j in range(_BLOCKS):
            across = (j - _BLOCKS // 2) / _BLOCKS - column
            along = straight[i, j] * (down**2 - across**2) + oblique[i, j] * 2 * down * across
            total += along / (down**2 + across**2)
    return total
