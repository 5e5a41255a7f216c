"""Weigh the signs of a fan in one picture, to tell on which side of it the probe lies."""

from typing import NamedTuple

import numpy as np

from ovgpu.backend import Array
from ovgpu.preprocess.arcs import arc_scores
from ovgpu.preprocess.border import Bounds
from ovgpu.preprocess.extent import find_echoes
from ovgpu.preprocess.silhouette import measure_sides, trace_margins

_CLEAR_ARCS = 0.1
"""The arcs' score that is worth as much as two straight sides."""
_ENOUGH, _LEAD = 0.55, 0.3
"""The evidence that a fan needs, and its lead over every other direction."""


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
    """What lies within ``bounds`` of a `frozen` uint8 image, or None if it is blank."""
    echoes = find_echoes(image, bounds, projected=projected)
    if echoes is None:
        return None
    margins = trace_margins(image, echoes)
    outline, corners, dents = measure_sides(margins).T
    arcs = arc_scores(image, echoes.bounds, echoes.floor, echoes.white)
    return Sector(
        echoes.bounds, outline + np.maximum(arcs, 0) / _CLEAR_ARCS, corners, dents, margins
    )


def clear_winner(evidence: Array) -> int | None:
    """The direction with the most evidence, or None if there is too little or it is disputed."""
    values = evidence.tolist()
    second, best = sorted(values)[-2:]
    return values.index(best) if best >= _ENOUGH and best - second >= _LEAD else None
