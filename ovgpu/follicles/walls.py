"""Cast rays from each dark spot to its wall, and fit an ellipsoid to where they end.

A follicle is closed and round. Rays along a vessel or a shadow meet no wall, and the fit grows
into a tube. Rays that escape into a touching follicle are few, and the fit leaves them out.
"""

from dataclasses import dataclass, fields
from functools import cache
from typing import Any

import numpy as np

from ovgpu.backend import backend_of, to_host
from ovgpu.follicles.smoothing import Floats, Level

_REACH = 2.0
"""A ray's length, in radii."""
_STEP = 0.125
_TOLERANCE = 0.2
"""A ray agrees with an ellipsoid if it ends within this share of the radius from its surface."""


@dataclass(frozen=True)
class Spots:
    """Ellipsoids and the evidence for them, one entry a spot."""

    centre: Floats
    """(n, 3) in millimetres."""
    frame: Floats
    """(n, 3, d): its columns are the semi-axes, shortest last. d is 2 in a section."""
    inside: Floats
    wall: Floats
    noise: Floats
    """Grey values: of the content, of the tissue around it, and that tissue's spread."""
    beyond: Floats
    """(n, rays, 3): a point on each ray, a little past the surface."""
    outside: Floats
    """(n, rays): the grey value along each ray past the surface; 0 is inside, 1 the wall."""
    miss: Floats
    """(n, rays): how far past the surface each ray ends, in radii; large if it meets no wall."""

    def __len__(self) -> int:
        return len(self.centre)

    def take(self, which: Any) -> "Spots":
        return Spots(*(getattr(self, field.name)[which] for field in fields(self)))

    @property
    def radii(self) -> Floats:
        return np.linalg.norm(self.frame, axis=1)

    @property
    def diameter(self) -> Floats:
        return 2 * self.radii.prod(1) ** (1 / self.frame.shape[2])

    @property
    def elongation(self) -> Floats:
        return self.radii[:, 0] / self.radii[:, -1]

    @property
    def contrast(self) -> Floats:
        return (self.wall - self.inside) / (self.wall + 4)

    @property
    def support(self) -> Floats:
        """The share of rays that agree with the ellipsoid."""
        return np.mean(np.abs(self.miss) < _TOLERANCE, axis=1)

    def to_unit(self) -> Floats:
        """(n, d, 3): takes an offset from the centre to where the ellipsoid is the unit sphere."""
        return self.frame.transpose(0, 2, 1) / self.radii[:, :, None] ** 2


@cache
def directions(dimensions: int, count: int) -> Floats:
    """``count`` unit vectors spread evenly over a circle or a sphere."""
    steps = np.arange(count) + 0.5
    if dimensions == 2:
        turn = 2 * np.pi * steps / count
        return np.stack([np.cos(turn), np.sin(turn)], 1)
    height, turn = 1 - 2 * steps / count, steps * np.pi * (3 - np.sqrt(5))
    ring = np.sqrt(1 - height**2)
    return np.stack([height, ring * np.cos(turn), ring * np.sin(turn)], 1)


def trace(level: Level, centre: Floats, frame: Floats, rays: int) -> Spots:
    """Better ellipsoids than ``centre`` and ``frame``, from ``rays`` rays each."""
    units = directions(frame.shape[2], rays)
    spokes = frame @ units.T
    ends, inside, wall, noise, outside = _cast(level, centre, spokes)
    beyond = centre[:, None] + 1.3 * spokes.transpose(0, 2, 1)
    shift, stretch, miss = _fit(units, ends)
    centre = centre + (frame @ shift[:, :, None])[:, :, 0]
    axes, radii, _ = np.linalg.svd(frame @ stretch, full_matrices=False)
    return Spots(centre, axes * radii[:, None], inside, wall, noise, beyond, outside, miss)


def _cast(level: Level, centre: Floats, rays: Floats) -> tuple[Floats, ...]:
    """Where each ray ``(n, 3, rays)`` climbs halfway to its wall, and the spot's grey values."""
    xp = backend_of(level.values).xp
    steps = xp.asarray(np.arange(0, _REACH + _STEP / 2, _STEP), np.float32)
    start = xp.asarray(centre.T[:, :, None, None], np.float32)
    grey = level.sample(start + xp.asarray(rays.transpose(1, 0, 2)[..., None], np.float32) * steps)
    count, core, near, far = rays.shape[2], *(round(t / _STEP) for t in (0.5, 1.25, 1.75))

    inside = xp.sort(grey[:, :, 1 : core + 1].mean(axis=2), axis=1)[:, count // 2]
    # Neighbours and shadows darken part of the surroundings, so read their brighter half.
    around = xp.sort(grey[:, :, near:far].reshape(len(centre), count * (far - near)), axis=1)
    wall, bright = (around[:, int(share * around.shape[1])] for share in (0.6, 0.85))
    rise = (grey - inside[:, None, None]) / xp.maximum(wall - inside, 1)[:, None, None]

    # A dim wall, as in a shadow or between two follicles, is met at half its own height.
    half = xp.clip(rise[:, :, 2:far].max(axis=2), 0.6, 1) / 2
    above = rise[:, :, 2:] > half[:, :, None]
    first = above.argmax(axis=2)[:, :, None] + 2
    low, high = (xp.take_along_axis(rise, first - back, axis=2)[:, :, 0] for back in (1, 0))
    ends = (first[:, :, 0] - xp.clip((high - half) / xp.maximum(high - low, 1e-3), 0, 1)) * _STEP
    ends = xp.where(above.any(axis=2), ends, 2 * _REACH)
    # For a normal spread, those two quantiles lie 0.78 standard deviations apart.
    noise, outside = (bright - wall) / 0.78, rise[:, :, round(1 / _STEP) + 1 : far].mean(axis=2)
    return tuple(to_host(a).astype(float) for a in (ends, inside, wall, noise, outside))


def _fit(units: Floats, ends: Floats) -> tuple[Floats, Floats, Floats]:
    """Fit x'Ax + b'x = 1 to the ray ends by reweighted least squares.

    Returns the centre, the matrix that takes the unit sphere to the ellipsoid, and the misses.
    """
    dimensions = units.shape[1]
    i, j = np.triu_indices(dimensions)
    size = np.median(np.minimum(ends, _REACH), axis=1)[:, None]
    length, met = ends / size, ends <= _REACH
    squares = units[:, i] * units[:, j] * np.where(i == j, 1, 2)
    terms = np.concatenate([length[..., None] ** 2 * squares, length[..., None] * units], axis=2)
    sphere = np.concatenate([i == j, np.zeros(dimensions)])
    # A faint pull towards the sphere keeps the equations solvable when few rays meet a wall.
    pull = 1e-3 * len(units) * np.eye(sphere.size)
    miss = length - 1
    for scale in (0.4, 0.25, 0.15, 0.12):
        weighted = terms * (met / (1 + (miss / scale) ** 2) ** 2 / length**2)[..., None]
        normal = weighted.transpose(0, 2, 1) @ terms + pull
        solved = np.linalg.solve(normal, (weighted.sum(1) + pull @ sphere)[..., None])[..., 0]
        a, b = solved[:, : i.size] @ squares.T, solved[:, i.size :] @ units.T
        miss = length * (b + np.sqrt(np.maximum(b * b + 4 * a, 0))) / 2 - 1

    form = np.zeros((len(ends), dimensions, dimensions))
    form[:, i, j] = form[:, j, i] = solved[:, : i.size]
    curvature, axes = np.linalg.eigh(form)
    curvature = np.maximum(curvature, 1 / 16)
    along = -0.5 * (solved[:, None, i.size :] @ axes)[:, 0] / curvature
    radii = np.sqrt((1 + (curvature * along**2).sum(1, keepdims=True)) / curvature)
    shift = (axes @ along[..., None])[..., 0]
    return size * shift, axes * (size * radii)[:, None], np.where(met, miss, _REACH)
