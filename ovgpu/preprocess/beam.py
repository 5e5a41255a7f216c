"""Weigh the signs of a fan in one picture, to tell on which side of it the probe lies."""

from typing import NamedTuple

import numpy as np

from ovgpu.backend import Array
from ovgpu.preprocess.arcs import arc_scores
from ovgpu.preprocess.border import Bounds
from ovgpu.preprocess.extent import Echoes, find_echoes
from ovgpu.preprocess.silhouette import CUT, measure_sides, trace_margins

_CLEAR_ARCS = 0.1
"""The arcs' score that is worth as much as two straight sides."""
_ENOUGH, _LEAD = 0.55, 0.3
"""The evidence that a fan needs, and its lead over every other direction."""
_SPARSE = 0.3
"""Tissue that fills less of its box is scattered echoes, whose outline means nothing."""


class Sector(NamedTuple):
    """One picture's echoes. Sides are numbered top, bottom, left, right."""

    bounds: Bounds
    evidence: Array
    """For each side, that the probe lies there: 1 for each clear sign of a fan."""
    corners: Array
    """For each side, the share of the box that is empty in the lesser of its two corners."""
    dents: Array
    """For each side, how far its middle is pushed in, as a share of the box."""
    margins: tuple[Array, Array]
    """As `trace_margins` gives them."""


def find_sector(image: Array, bounds: Bounds, *, projected: bool) -> Sector | None:
    """What lies within ``bounds`` of a `frozen` uint8 image, or None if it has no echoes."""
    echoes = find_echoes(image, bounds, projected=projected)
    if echoes is None:
        return None
    margins = trace_margins(image, echoes)
    outline, corners, dents = measure_sides(margins).T
    arcs = arc_scores(image, echoes.bounds, echoes.floor, echoes.white)
    if max(corners.max(), dents.max()) <= CUT:
        # In a rectangle a round lesion can pass for arcs, and a volume's box has no fan to find.
        arcs *= 0 if projected else 0.5
    if _tissue_share(echoes) < _SPARSE:
        outline[:] = arcs[:] = 0
    return Sector(
        echoes.bounds, outline + np.maximum(arcs, 0) / _CLEAR_ARCS, corners, dents, margins
    )


def _tissue_share(echoes: Echoes) -> float:
    top, bottom, left, right = echoes.bounds
    frame = (echoes.rows[-1] - echoes.rows[0]) * (echoes.columns[-1] - echoes.columns[0])
    cells = np.count_nonzero(echoes.tissue) / echoes.tissue.size
    return float(cells * frame / ((bottom - top) * (right - left)))


def clear_winner(evidence: Array) -> int | None:
    """The direction with the most evidence, or None if there is too little or it is disputed."""
    values = evidence.tolist()
    second, best = sorted(values)[-2:]
    return values.index(best) if best >= _ENOUGH and best - second >= _LEAD else None
