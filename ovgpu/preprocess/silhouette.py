"""Signs of the fan in its outline: the probe's face, two straight sides, and an arc far from it.

Only ratios of lengths and of areas are used, which stay the same however unequal the spacing is.
Sides are numbered top, bottom, left, right, so that ``side ^ 1`` is the opposite one.
"""

import numpy as np

from ovgpu.backend import Array
from ovgpu.backend.jit import compiled
from ovgpu.kernels.fan import hull_corners
from ovgpu.preprocess.extent import Echoes, grow

CUT = 0.004
"""A corner that leaves less of the box empty is a right angle."""
_ARC, _LINE = 0.75, 0.92
"""A corner's straightness: at most 2/3 for an arc and 1 for a line, but for the pixels' steps."""
_LOPSIDED = 0.4
"""The least ratio of the corners on both sides of the probe."""
_BOWL = 0.05
"""A half disc leaves (1 - pi / 4) / 2 of its box empty in each far corner; this is half of that."""
_FACE = (0.02, 0.35)
"""How deep the probe's face dents the fan, as a share of its depth."""


@compiled
def trace_margins(image: Array, echoes: Echoes) -> tuple[Array, Array]:
    """The empty pixels above and below each column of the box, and left and right of each row.

    Both are ``(2, line)``. A line with no echo has the box's whole length as its margins.
    """
    top, bottom, left, right = echoes.bounds
    inner, near = image[top:bottom, left:right], grow(echoes.tissue)
    rows = np.minimum(np.maximum(echoes.rows, top), bottom) - top
    columns = np.minimum(np.maximum(echoes.columns, left), right) - left
    return (
        _row_margins(inner.T, near.T.copy(), columns, rows, echoes.floor),
        _row_margins(inner, near, rows, columns, echoes.floor),
    )


@compiled
def measure_sides(margins: tuple[Array, Array]) -> Array:
    """For each side of the box, a row of: the evidence from 0 to 1.5 that the probe lies there, the
    share of the box that is empty in the lesser of its two corners, and the depth of its dent."""
    empty, straight = np.zeros((4, 2)), np.zeros((4, 2))
    sides = np.zeros((4, 3))
    for side in range(4):
        profile, depth = margins[side // 2][side % 2], margins[1 - side // 2].shape[1]
        lit = np.flatnonzero(profile < depth)
        if len(lit):
            profile = profile[lit[0] : lit[-1] + 1]
            for end, order in enumerate((profile, profile[::-1].copy())):
                half = order[: (len(order) + 1) // 2]
                area, triangle = _corner(half - half.min())
                empty[side, end] = area / (len(profile) * depth)
                straight[side, end] = area / max(triangle, 1)
            sides[side, 1], sides[side, 2] = empty[side].min(), _dent(profile) / depth
    for side in range(4):
        near, far = sides[side, 1], sides[side ^ 1, 1]
        face = _FACE[0] <= sides[side, 2] <= _FACE[1]
        # A far corner that is cut straight belongs to a tilted box, or to a fan that faces away.
        behind = max(straight[side ^ 1].mean() if far > CUT else 0.0, _ARC)
        if near > max(CUT, _LOPSIDED * empty[side].max()):
            sides[side, 0] = min(max((straight[side].min() - behind) / (_LINE - _ARC), 0.0), 1.0)
            sides[side, 0] += 0.5 * (face and straight[side].mean() > behind)
        if far > _BOWL and straight[side ^ 1].max() < _ARC and 4 * empty[side].max() < far:
            sides[side, 0] = 1 + 0.5 * face  # A fan of 180 degrees has no sides to speak of.
    return sides


@compiled
def _row_margins(image: Array, near: Array, rows: Array, columns: Array, floor: float) -> Array:
    """Only pixels in ``near`` cells count, which leaves text out."""
    height, width = image.shape
    margins, black = np.full((2, height), width, np.int64), np.uint8(floor)
    for i in range(len(near)):
        cells = np.flatnonzero(near[i])
        for r in range(rows[i], rows[i + 1]):
            for k in range(len(cells)):
                c, stop = columns[cells[k]], columns[cells[k] + 1]
                while c < stop and image[r, c] <= black:
                    c += 1
                if c < stop:
                    margins[0, r] = c
                    break
            for k in range(len(cells) - 1, -1, -1):
                start, c = columns[cells[k]], columns[cells[k] + 1]
                while c > start and image[r, c - 1] <= black:
                    c -= 1
                if c > start:
                    margins[1, r] = width - c
                    break
    return margins


@compiled
def _dent(profile: Array) -> int:
    """How far the middle of a side lies behind the outermost points to its left and right."""
    low, high = (len(profile) - 1) // 2, len(profile) // 2
    shoulder = max(profile[: low + 1].min(), profile[high:].min())
    return int(min(profile[low], profile[high]) - shoulder)


@compiled
def _corner(margins: Array) -> tuple[float, float]:
    """The area outside the hull of margins that fall to 0, and the triangle under its chord."""
    hull = np.empty(len(margins), np.int64)
    count = hull_corners(margins[: margins.argmin() + 1], -1, hull)  # No margin is -1.
    empty = 0
    for k in range(count - 1):
        empty += (margins[hull[k]] + margins[hull[k + 1]]) * (hull[k + 1] - hull[k])
    return empty / 2, margins[0] * hull[count - 1] / 2
