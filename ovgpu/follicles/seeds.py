"""Where a follicle might be: dark spots at every size, as differences of Gaussians."""

import math

import numpy as np

from ovgpu.backend import Array, backend_of, to_host
from ovgpu.follicles.smoothing import Floats, Level
from ovgpu.preprocess.shapes import dilate

_SIGMAS_MM = 0.6 * 1.45 ** np.arange(8)
"""These answer to diameters from 2 mm to over 30 mm."""
_DARKER = 0.06
"""How much darker than its surroundings a spot must be, after blurring."""
_BLACK = 8.0
"""Grey values. Keeps noise in black areas from counting as relative contrast."""
_MOST = 400
"""Seeds of one size in one volume or section; the strongest are kept."""


def dark_spots(level: Level) -> tuple[Floats, Floats]:
    """Centres ``(n, 3)`` and rough radii ``(n,)`` in millimetres."""
    backend = backend_of(level.values)
    centres, radii = [], []
    for sigma in _SIGMAS_MM:
        level = level.blurred(sigma, 1.2 * sigma)
        around = level.blurred(1.7 * sigma).values
        darker = (around - level.values) / (around + _BLACK)
        # Whole numbers, so that both devices find the same peaks.
        darker = backend.xp.rint(darker * 4096).astype(np.int16)
        highest = _highest_near(darker, level.flat)
        peaks = backend.xp.flatnonzero((darker == highest) & (darker > int(_DARKER * 4096)))
        strength = to_host(darker.ravel()[peaks])
        places = np.stack(np.unravel_index(to_host(peaks), darker.shape), axis=1)
        section = places[:, 0] * level.flat
        order = np.lexsort((-strength, section))
        rank = np.arange(order.size) - np.searchsorted(section[order], section[order])
        kept = order[rank < _MOST]
        centres.append(places[kept] * level.step_mm)
        radii.append(np.full(kept.size, 1.3 * sigma * math.sqrt(2 if level.flat else 3)))
    return np.concatenate(centres), np.concatenate(radii)


def _highest_near(values: Array, flat: bool) -> Array:
    """The maximum over each sample and its neighbours."""
    xp, in_plane = backend_of(values).xp, dilate(values)
    if flat:
        return in_plane
    padded = xp.concatenate([in_plane[:1], in_plane, in_plane[-1:]])
    return xp.maximum(xp.maximum(padded[:-2], padded[2:]), in_plane)
