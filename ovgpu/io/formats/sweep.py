"""A volume stored as beams, and the Cartesian grid that holds it. Lengths are in samples.

A sample at radius r on the beam at angle t, in the plane swept to angle p about an axis at depth b:

    w = r cos t - b      x = r sin t      y = -w sin p      z = b + w cos p

The grid's planes, rows and columns run along y, z and x, so that the beam runs down the rows.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import Device, get_backend, to_host
from ovgpu.kernels.scanconvert import ONE, scan_convert

GRID_VOXELS = 1 << 25
"""The grid is as fine as the samples along a beam, or as fine as this many voxels allow."""
_TABLE = 1 << 16
_WIDEST = 0.75 * np.pi


@dataclass(frozen=True)
class Sweep:
    samples: NDArray[np.uint8]
    """``(plane, beam, sample)``, with both angles rising."""
    plane_angles: NDArray[np.float64]
    beam_angles: NDArray[np.float64]
    first_radius: float
    axis_depth: float
    corner: NDArray[np.float64]
    """(y, z, x) of the grid's first voxel."""
    step: float
    shape: tuple[int, int, int]

    @classmethod
    def of(
        cls,
        samples: NDArray[np.uint8],
        plane_angles: NDArray[np.float64],
        beam_angles: NDArray[np.float64],
        first_radius: float,
        axis_depth: float,
    ) -> "Sweep":
        """Choose the grid. Raises ValueError for a geometry that no probe has."""
        if min(samples.shape) < 2 or not (0 <= first_radius < 1e5 and abs(axis_depth) < 1e5):
            raise ValueError
        angles = [plane_angles, beam_angles]
        for axis, values in enumerate(angles):
            if values[0] > values[-1]:
                samples, angles[axis] = np.flip(samples, axis), values[::-1]
            if not ((np.abs(values) < _WIDEST).all() and (np.diff(angles[axis]) > 1e-9).all()):
                raise ValueError
        p, t = angles
        r = first_radius + np.array([[0], [samples.shape[2] - 1]])
        w = r * np.cos(t) - axis_depth
        w = np.array([[w.min()], [w.max()]])
        extents = (-w * np.sin(p), axis_depth + w * np.cos(p), r * np.sin(t))
        corner = np.array([each.min() for each in extents])
        size = np.array([each.max() for each in extents]) - corner
        step = 1.0
        while (size // step + 1).prod() > GRID_VOXELS:
            step *= 1.01
        planes, rows, columns = (int(count) for count in size // step + 1)
        return cls(samples, p, t, first_radius, axis_depth, corner, step, (planes, rows, columns))

    def convert(self, device: Device) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
        """The grid's voxels, and which of them lie inside the sweep.

        All trigonometry is done here, in tables, so that both devices give the same voxels.
        """
        y, z, x = (
            start + self.step * np.arange(count)
            for start, count in zip(self.corner, self.shape, strict=True)
        )
        y, z = y[:, None], z - self.axis_depth
        planes = _index(np.arctan2(-y, z), self.plane_angles)
        along = np.hypot(y, z) + self.axis_depth
        # The tangent of half the beam's angle needs no more than a root: x / (r + r cos t).
        low, high = np.tan(self.beam_angles[[0, -1]] / 2)
        centres = low + (np.arange(_TABLE) + 0.5) * (high - low) / _TABLE
        beams = _index(2 * np.arctan(centres), self.beam_angles)
        arrays = (np.ascontiguousarray(self.samples), planes, along, x, beams)
        pixels, valid = scan_convert(
            *map(get_backend(device).xp.asarray, arrays),
            low=float(low),
            gain=float(_TABLE / (high - low)),
            first_radius=self.first_radius,
        )
        return to_host(pixels), to_host(valid)


def _index(angles: NDArray[np.float64], table: NDArray[np.float64]) -> NDArray[np.int32]:
    """Fixed-point positions in a table of angles, which may be uneven; negative outside it."""
    positions = np.interp(angles, table, np.arange(len(table)), left=-1, right=-1)
    return np.rint(positions * ONE).astype(np.int32)
