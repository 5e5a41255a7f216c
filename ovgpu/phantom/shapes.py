"""The solids that phantoms are built from. Lengths are millimetres along (plane, row, column)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ovgpu.scan import Box

Floats = NDArray[np.floating]


class Grid(NamedTuple):
    """Where samples lie: ``across`` has one value a plane, the others one a sample of a plane."""

    across: Floats
    down: Floats
    right: Floats

    def around(self, centre: Floats, reach: float) -> tuple[Box, list[Floats]]:
        """The box of samples within ``reach`` of ``centre``, and their offsets from it."""
        across, down, right = (axis - float(at) for axis, at in zip(self, centre, strict=True))
        near = down**2 + right**2 <= reach**2
        planes, rows, columns = map(_span, (abs(across) <= reach, near.any(1), near.any(0)))
        offsets = [across[planes, None, None], down[rows, columns], right[rows, columns]]
        return (planes, rows, columns), offsets


def _span(flags: ArrayLike) -> slice:
    where = np.flatnonzero(flags)
    return slice(where[0], where[-1] + 1) if where.size else slice(0, 0)


@dataclass(frozen=True, eq=False)
class Blob:
    """An ellipsoid, lobed if ``lobes`` is above 0. A very long one is a tube, a flat one a wall."""

    centre: Floats
    radii: Floats
    axes: Floats
    """One unit vector a row, in the order of ``radii``."""
    lobes: float = 0.0

    @classmethod
    def of(cls, centre: ArrayLike, radii: ArrayLike, axes: Floats, lobes: float = 0.0) -> "Blob":
        return cls(np.asarray(centre, float), np.asarray(radii, float), axes, lobes)

    def _bulge(self, a: Floats, b: Floats, c: Floats) -> Floats:
        """The surface's distance along a unit vector, the plain ellipsoid's being 1."""
        return 1 + self.lobes * (b * (b * b - 3 * c * c) + 3 * a * b * c)

    def depth(self, grid: Grid, margin: float = 0.0) -> tuple[Box, Floats]:
        """How far inside the surface the samples near it lie; negative outside."""
        reach = float(self.radii.max()) * (1 + 1.5 * self.lobes) + margin
        box, (across, down, right) = grid.around(self.centre, reach)
        scaled = (self.axes / self.radii[:, None]).tolist()
        a, b, c = (p * across + (q * down + r * right) for p, q, r in scaled)
        first, second, third = self.radii.tolist()
        length = np.sqrt(a * a + b * b + c * c) + 1e-6
        slope = np.sqrt((a / first) ** 2 + (b / second) ** 2 + (c / third) ** 2) + 1e-6 / first
        surface = self._bulge(a / length, b / length, c / length) if self.lobes else 1
        return box, (surface - length) * length / slope

    def contains(self, grid: Grid) -> NDArray[np.bool_]:
        inside = np.zeros((grid.across.size, *grid.down.shape), bool)
        box, depth = self.depth(grid)
        inside[box] = depth > 0
        return inside

    def radius_towards(self, direction: Floats) -> float:
        """From the centre to the plain ellipsoid's surface along a unit vector."""
        return float(1 / np.linalg.norm(self.axes @ direction / self.radii))

    def volume_ml(self) -> float:
        swell = np.mean(self._bulge(*_sphere(2000).T) ** 3)
        return float(4 / 3 * np.pi * self.radii.prod() * swell / 1000)

    def calipers_mm(self, *, flat: bool) -> tuple[float, ...]:
        """The longest diameter, then the longest at right angles to those before it.

        ``flat`` measures the section through the centre, at right angles to the first axis.
        """
        turn = np.linspace(0, 2 * np.pi, 720, endpoint=False)
        units = np.stack([0 * turn, np.cos(turn), np.sin(turn)], 1) if flat else _sphere(2000)
        points = units * self._bulge(*units.T)[:, None] * self.radii
        found = []
        for _ in range(2 if flat else 3):
            squares = (points**2).sum(1)
            apart = squares[:, None] + squares - 2 * points @ points.T
            i, j = np.unravel_index(apart.argmax(), apart.shape)
            chord = points[i] - points[j]
            found.append(float(np.linalg.norm(chord)))
            points = points - np.outer(points @ chord, chord) / (chord @ chord)
        return tuple(found)


def _sphere(count: int) -> Floats:
    """Unit vectors spread evenly, along a Fibonacci spiral."""
    steps = np.arange(count) + 0.5
    height, turn = 1 - 2 * steps / count, steps * np.pi * (3 - np.sqrt(5))
    ring = np.sqrt(1 - height**2)
    return np.stack([height, ring * np.cos(turn), ring * np.sin(turn)], 1)


def random_direction(rng: np.random.Generator, *, flat: bool) -> Floats:
    """A unit vector; within the plane if ``flat``."""
    direction = rng.normal(size=3) * (not flat, 1, 1)
    return direction / np.linalg.norm(direction)


def turned_axes(turn: float, tilt: float = 0.0) -> Floats:
    """The grid's axes, turned within the plane and then the last one tilted out of it."""
    c, s, d, t = np.cos(turn), np.sin(turn), np.cos(tilt), np.sin(tilt)
    return np.array([[d, 0, -t], [0, 1, 0], [t, 0, d]]) @ [[1, 0, 0], [0, c, -s], [0, s, c]]


def random_axes(rng: np.random.Generator, *, flat: bool) -> Floats:
    """Any orientation; if ``flat``, one whose first axis stays at right angles to the plane."""
    if flat:
        return turned_axes(rng.uniform(0, 2 * np.pi))
    return np.linalg.qr(rng.normal(size=(3, 3)))[0]
