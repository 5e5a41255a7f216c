"""A lesion and its surroundings, scaled to a fixed grid of square cells.

Shape, margin and Gabor features are taken there. So they do not depend on zoom or pixel shape,
and they cost the same for every plane.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from ovgpu.backend import CPU, Array, backend_of
from ovgpu.features.regions import Region, bounds, boxes_around
from ovgpu.features.statistics import ratio
from ovgpu.kernels.resample import resample

PLANE_CELLS, VOLUME_CELLS = 80, 40
FIELD = 1.6
"""The patch's side, in units of the longest side of the lesion's bounding box."""


class Patches(NamedTuple):
    """Float64 ``(n, row, column)`` for planes, or ``(n, plane, row, column)`` for volumes."""

    grey: Array
    usable: Array
    """The share of a cell that holds echoes, from 0 to 1."""
    inside: Array
    """The share of a cell that lies in the mask, from 0 to 1."""


def plane_patches(region: Region, spacing: tuple[float, float]) -> Patches:
    """``spacing`` is between rows and between columns, in any one unit."""
    centre, size = bounds(region.mask)
    steps = backend_of(size).xp.asarray(np.divide(spacing, spacing[0]))
    side = FIELD * (size * steps).max(axis=1, keepdims=True)
    boxes = boxes_around(centre, side / steps)
    cells = resample(region.pixels, region.usable, region.mask, boxes, (PLANE_CELLS,) * 2)
    grey, usable, inside = cells.astype(np.float64)
    return Patches(grey, usable / 255, inside / 255)


def volume_patch(region: Region, box: Array) -> Patches:
    """``box`` is a host array ``(3, 2)``: the patch's start and size in voxels along each axis."""
    xp = backend_of(region.pixels).xp
    planes = len(region.pixels)
    boxes = xp.asarray(np.tile(box[1:].T.ravel(), (planes, 1)))
    cells = resample(region.pixels, region.usable, region.mask, boxes, (VOLUME_CELLS,) * 2)
    grey, usable, inside = cells.reshape(3, planes, -1).astype(np.float64)

    # The same area weights across the planes, in whole numbers so that the sums are exact.
    step = box[0, 1] / VOLUME_CELLS
    centres, width = box[0, 0] + step * (np.arange(VOLUME_CELLS)[:, None] + 0.5), max(step, 1)
    ends = np.arange(planes + 1).clip(centres - width / 2, centres + width / 2)
    weights = xp.asarray(np.diff(np.rint(256 * (ends - centres) / width)))
    seen = weights @ usable
    fields = ratio(weights @ (grey * usable), seen, 0), seen / 65280, weights @ inside / 65280
    return Patches(*(field.reshape(1, *(VOLUME_CELLS,) * 3) for field in fields))


@cache
def _gaussian(cells: int, sigma: float) -> Array:
    return CPU.ndimage.gaussian_filter1d(np.eye(cells), sigma, mode="constant")


def blur(field: Array, share: float) -> Array:
    """A Gaussian over each patch, with zeros beyond it; sigma is a share of the lesion's size.

    On so small a grid, a matrix product an axis is several times faster than a wide filter.
    """
    backend = backend_of(field)
    cells = field.shape[-1]
    matrix = backend.xp.asarray(_gaussian(cells, share * cells / FIELD))
    blurred = matrix @ (field @ matrix)
    if field.ndim == 4:
        blurred = matrix @ blurred.reshape(len(field), cells, -1)
    return blurred.reshape(field.shape)


def filled(patches: Patches) -> tuple[Array, Array]:
    """Grey values to take slopes of, and how far to trust each cell's slope, from 0 to 1.

    Filling overlays and the frame from their surroundings keeps their edges out of the slopes.
    """
    grey, usable, _ = patches
    filling = blur(grey * usable, 0.04) / (blur(usable, 0.04) + 1e-6)
    return filling + usable * (grey - filling), usable * blur(usable, 0.02) ** 4


def total(field: Array) -> Array:
    """The sum over each patch."""
    return field.reshape(len(field), -1).sum(-1)


def each(values: Array, like: Array) -> Array:
    """One value a patch, shaped to broadcast against the patches."""
    return values.reshape(-1, *(1,) * (like.ndim - 1))


def slopes(field: Array) -> list[Array]:
    """The gradient along each of the patch's axes, per cell."""
    return list(backend_of(field).xp.gradient(field, axis=tuple(range(1, field.ndim))))


def norm(vectors: list[Array]) -> Array:
    return backend_of(vectors[0]).xp.sqrt(sum(part * part for part in vectors))


def spread(values: Array, weights: Array) -> tuple[Array, Array]:
    """The weighted mean and standard deviation over each patch; NaN where nothing has weight."""
    xp = backend_of(values).xp
    mass = total(weights)
    mass = xp.where(mass > 1e-6, mass, np.nan)
    mean = total(weights * values) / mass
    deviation = values - each(mean, values)
    return mean, xp.sqrt(total(weights * deviation * deviation) / mass)
