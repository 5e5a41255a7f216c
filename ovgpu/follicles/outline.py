"""Turn fitted ellipsoids into labelled voxels that follow the follicles' real walls."""

import numpy as np

from ovgpu.backend import Array, backend_of
from ovgpu.follicles.smoothing import Floats, Level
from ovgpu.follicles.walls import Spots

BLUR_MM = 0.3
"""Calms speckle, and leaves a follicle of 2 mm its depth."""
_CORE, _RIM = 0.7, 1.3
"""Between these many radii, the grey values decide what belongs to a follicle."""
_EDGE = 0.6
"""The share of the rise from fluid to wall at which the edge lies. It is over one half because
scanners show the logarithm of the echo, in which a blurred wall spreads into the fluid."""


def outline(scan: Level, spots: Spots) -> Array:
    """Label spot ``i`` as ``i + 1``. A voxel of two spots goes to the one it lies deeper in."""
    xp = backend_of(scan.values).xp
    labels = xp.zeros(scan.values.shape, np.uint16)
    deepest = xp.zeros(scan.values.shape, np.float32)
    for i, to_unit in enumerate(spots.to_unit()):
        box = _box(scan, spots.centre[i], spots.frame[i])
        across, down, right = (
            xp.asarray(np.arange(part.start, part.stop) * step - at, np.float32)
            for part, step, at in zip(box, scan.step_mm, spots.centre[i], strict=True)
        )
        squares = sum(
            (p * across[:, None, None] + (q * down[:, None] + r * right)) ** 2
            for p, q, r in to_unit.tolist()
        )
        distance, radius = xp.sqrt(squares), float(spots.diameter[i]) / 2
        grey = Level(scan.values[box], scan.step_mm, scan.flat).blurred(BLUR_MM).values
        rise = (grey - float(spots.inside[i])) / float(spots.wall[i] - spots.inside[i])
        # Our own blur pulls a curved edge inwards, by sigma^2 / 2r for each way that it curves.
        edge = _EDGE + 0.2 * (len(to_unit) - 1) * BLUR_MM / radius
        own = (rise < edge + 1.5 * (1 - distance)) | (distance < _CORE)
        # The power of a point parts two spheres where their surfaces cross. 1000 keeps it above 0.
        depth = (1 - squares) * radius**2 + 1000
        own &= (distance < _RIM) & (depth > deepest[box])
        labels[box] = xp.where(own, np.uint16(i + 1), labels[box])
        deepest[box] = xp.where(own, depth, deepest[box])
    return labels


def _box(scan: Level, centre: Floats, frame: Floats) -> tuple[slice, ...]:
    reach = _RIM * np.linalg.norm(frame, axis=1)
    low, high = (np.rint((centre + side * reach) / scan.step_mm).astype(int) for side in (-1, 1))
    return tuple(map(slice, np.maximum(low, 0), np.minimum(high + 1, scan.values.shape)))
