"""Find the pictures of a split screen from its pixels alone.

A cut is tried where the outline is narrowest. It stands only if both parts are whole pictures,
which the pieces that a cyst or a shadow leaves of one fan are not.
"""

import numpy as np

from ovgpu.backend import Array
from ovgpu.backend.jit import compiled
from ovgpu.preprocess.beam import Sector, clear_winner, find_sector
from ovgpu.preprocess.border import Bounds
from ovgpu.preprocess.silhouette import CUT

_OUTER = 0.3
"""No cut is sought in this share of the box at either end."""
_NECK = 0.02
"""Of the box: the least dent between two fans that touch."""
_OFF_CENTRE = 0.03
"""Pictures that touch this near the middle of the box are its exact halves."""
_LIKE_BREADTH, _LIKE_LENGTH = 0.8, 0.5
"""The least ratio of two pictures' sizes, along their common edge and away from it."""
_SMALLEST = 24
_STRAIGHT = 0.7
"""The share of a linear picture's side that lies on the edge of its box."""


def split_sector(image: Array, whole: Sector, *, projected: bool) -> list[Sector]:
    """The pictures in ``whole``: itself, two, or up to four where the halves are split again."""
    found = [parts for axis in (0, 1) if (parts := _halves(image, whole, axis, projected))]
    # A screen of four can be cut either way first, and a turn must not change the result.
    return max(found, key=_total_evidence, default=[whole])


def _total_evidence(parts: list[Sector]) -> tuple[int, float]:
    return len(parts), sum(part.evidence.max() for part in parts)


def _halves(
    image: Array, whole: Sector, axis: int, projected: bool, again: bool = True
) -> list[Sector]:
    """The pictures on both sides of a cut through ``axis``, or none."""
    start, stop = whole.bounds[2 * axis : 2 * axis + 2]
    breadth = whole.margins[axis].shape[1]
    if min(breadth, (stop - start) // 2) < _SMALLEST:
        return []
    first, last, dents, gap = _find_neck(whole.margins[1 - axis], breadth)
    # One fan has a dent on one side, at the probe's face.
    if not gap and dents < (1 if whole.evidence.max() < 1 else 2):
        return []
    cut = start + (first + last + 1) / 2
    if not gap and abs(cut - (start + stop) / 2) <= _OFF_CENTRE * (stop - start):
        cut = (start + stop) / 2
    before, after = (
        find_sector(image, _with_span(whole.bounds, axis, *span), projected=projected)
        for span in ((start, int(np.ceil(cut))), (int(cut), stop))
    )
    if not before or not after or not _are_alike(before, after, axis):
        return []
    parts = [
        part
        for half in (before, after)
        for part in (again and _halves(image, half, 1 - axis, projected, False)) or [half]
    ]
    linear = gap and not projected and all(_is_rectangle(part, axis) for part in parts)
    return parts if linear or _are_fans(parts, axis) else []


def _with_span(bounds: Bounds, axis: int, start: int, stop: int) -> Bounds:
    top, bottom, left, right = bounds
    return (top, bottom, start, stop) if axis else (start, stop, left, right)


def _are_alike(a: Sector, b: Sector, axis: int) -> bool:
    (narrow, broad), (short, long) = (
        sorted(part.margins[along].shape[1] for part in (a, b)) for along in (axis, 1 - axis)
    )
    return bool(narrow >= _LIKE_BREADTH * broad and short >= max(_LIKE_LENGTH * long, _SMALLEST))


def _are_fans(parts: list[Sector], axis: int) -> bool:
    """Whether all are whole fans that face one way."""
    side = clear_winner(parts[0].evidence)
    if side is None or any(clear_winner(part.evidence) != side for part in parts):
        return False
    near, far = (np.array([part.corners[each] for part in parts]) for each in (side, side ^ 1))
    if side // 2 == axis:  # Cut across the beam, one fan leaves its sides and its arc apart.
        faces = min(part.dents[side] for part in parts) > _NECK
        return bool(near.min() > CUT or (faces and far.min() > CUT))
    return bool(np.maximum(near, far).min() > CUT)  # Its left or right half lacks one side.


def _is_rectangle(part: Sector, axis: int) -> bool:
    """Whether it is straight along the cut, opposite it, and on one more side: depth may fade."""
    straight = [(margins <= 1).mean(axis=1) >= _STRAIGHT for margins in part.margins]
    return bool(straight[axis].all() and straight[1 - axis].any())


@compiled
def _find_neck(margins: Array, breadth: int) -> tuple[int, int, int, bool]:
    """The first and last of the narrowest lines, on how many sides the outline is dented there,
    and whether they are empty."""
    outer = int(_OUTER * margins.shape[1])
    empty = np.minimum(margins[0] + margins[1], breadth)[outer : margins.shape[1] - outer]
    narrowest = outer + np.flatnonzero(empty == empty.max())
    first, last, dents = narrowest[0], narrowest[-1], 0
    for profile in margins:
        shoulder = max(profile[:first].min(), profile[last + 1 :].min())
        dents += profile[first : last + 1].max() - shoulder > max(_NECK * breadth, 1)
    return first, last, dents, bool(empty.max() == breadth)
