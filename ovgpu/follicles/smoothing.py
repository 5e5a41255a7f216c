"""Gaussian smoothing that also thins the grid, as matrix products: quick on either device."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import Array, backend_of

Floats = NDArray[np.float64]
_BAND = 32
"""Output samples for each product. Longer bands would mostly multiply zeros."""


@dataclass(frozen=True)
class Level:
    """A stack at some blur. Sample 0 lies on the scan's voxel 0 at every level."""

    values: Array
    step_mm: Floats
    flat: bool
    """Whether planes are separate sections, which must not be mixed."""
    sigma_mm: float = 0.0

    def blurred(self, sigma_mm: float, step_mm: float = 0.0) -> "Level":
        """This level at a blur of ``sigma_mm`` in all, with samples at least ``step_mm`` apart."""
        more = math.sqrt(sigma_mm**2 - self.sigma_mm**2)
        steps = np.maximum(self.step_mm, step_mm)
        values = self.values
        if self.flat:
            steps[0] = self.step_mm[0]
        for axis in range(int(self.flat), 3):
            own = self.step_mm[axis]
            values = _along(values, axis, more / own, steps[axis] / own)
        return Level(values, steps, self.flat, sigma_mm)

    def sample(self, points_mm: Array) -> Array:
        """Values at points ``(3, ...)``. Beyond the stack all is black, as beyond the fan."""
        backend = backend_of(self.values)
        steps = backend.xp.asarray(self.step_mm[:, None], np.float32)
        places = points_mm.reshape(3, -1) / steps
        if self.flat:
            places[0] = backend.xp.rint(places[0])
        values = backend.ndimage.map_coordinates(self.values, places, order=1)
        return values.reshape(points_mm.shape[1:])


def _along(values: Array, axis: int, sigma: float, stride: float) -> Array:
    xp, size = backend_of(values).xp, values.shape[axis]
    places = np.arange(int((size - 1) / stride + 1e-6) + 1) * stride
    shape = list(values.shape)
    shape[axis] = places.size
    out = xp.empty(shape, np.float32)
    # Between samples, a narrower Gaussian would pick the nearest one and shift edges.
    sigma = max(sigma, 0.45 if stride > 1 else 0.1)
    reach = 3 * sigma + 0.5
    for start in range(0, places.size, _BAND):
        band = places[start : start + _BAND]
        low, high = max(0, math.ceil(band[0] - reach)), min(size, int(band[-1] + reach) + 1)
        apart = np.abs(band[:, None] - np.arange(low, high))
        weights = np.exp(-0.5 * (np.minimum(apart, reach) / sigma) ** 2) * (apart < reach)
        weights = xp.asarray(weights / weights.sum(1, keepdims=True), np.float32)
        before = (slice(None),) * axis
        part = values[(*before, slice(low, high))].astype(np.float32, copy=False)
        if axis == 0:
            product = (weights @ part.reshape(high - low, -1)).reshape(-1, *shape[1:])
        elif axis == 1:
            product = weights @ part
        else:
            product = (part.reshape(-1, high - low) @ weights.T).reshape(*shape[:2], -1)
        out[(*before, slice(start, start + _BAND))] = product
    return out
