"""A lesion and its surroundings, scaled to a fixed grid of square cells.

Shape, margin and Gabor features are taken there. So they do not depend on zoom or pixel shape,
and they cost the same for every plane.
"""

from functools import cached_property

import numpy as np

from ovgpu.backend import Array, backend_of
from ovgpu.features.regions import Region, bounds, boxes_around
from ovgpu.features.statistics import ratio
from ovgpu.kernels.fields import derivative, gaussian
from ovgpu.kernels.groups import Groups
from ovgpu.kernels.resample import resample

PLANE_CELLS, VOLUME_CELLS = 80, 40
FIELD = 1.6
"""The patch's side, in units of the longest side of the lesion's bounding box."""


class Patches:
    """Float64 ``(n, row, column)`` for planes, or ``(n, plane, row, column)`` for volumes.

    What several families of features need is computed once, on first use.
    """

    def __init__(self, grey: Array, usable: Array, inside: Array) -> None:
        self.grey = grey
        self.usable = usable
        """The share of a cell that holds echoes, from 0 to 1."""
        self.inside = inside
        """The share of a cell that lies in the mask, from 0 to 1."""

    @classmethod
    def of_cells(cls, cells: Array) -> "Patches":
        """From `plane_cells`."""
        grey, usable, inside = (cells[:, layer].astype(np.float64) for layer in range(3))
        return cls(grey, usable / 255, inside / 255)

    @cached_property
    def near(self) -> Array:
        """The mask, slightly blurred."""
        return blur(self.inside, 0.04)

    @cached_property
    def far(self) -> Array:
        """The mask, much blurred."""
        return blur(self.inside, 0.12)

    @cached_property
    def interior(self) -> Array:
        """The mask, fading towards its border."""
        return self.inside * fourth_power(self.near)

    @cached_property
    def ring(self) -> Array:
        """A band around the mask, clear of its border."""
        return (1 - self.inside) * self.far * fourth_power(1 - self.near)

    @cached_property
    def filled(self) -> Array:
        """Grey values with overlays and the frame filled in, whose edges would be steep slopes."""
        filling = blur(self.grey * self.usable, 0.04) / (blur(self.usable, 0.04) + 1e-6)
        return filling + self.usable * (self.grey - filling)

    @cached_property
    def trusted(self) -> Array:
        """How far to trust each cell's slope of `filled`, from 0 to 1."""
        return self.usable * fourth_power(blur(self.usable, 0.02))


def plane_cells(region: Region, spacing: Array) -> Array:
    """Uint8 ``(plane, 3, row, column)``: each plane's patch, in an eighth of the memory.

    ``spacing`` is ``(plane, 2)``: between rows and between columns, in any one unit.
    """
    centre, size = bounds(region.mask)
    steps = spacing / spacing[:, :1]
    side = FIELD * (size * steps).max(axis=1, keepdims=True)
    return _cells(region, boxes_around(centre, side / steps), PLANE_CELLS)


def volume_cells(region: Region, boxes: Array) -> Array:
    """The same for planes of volumes, each with its volume's box: top, left, height and width."""
    return _cells(region, boxes, VOLUME_CELLS)


def _cells(region: Region, boxes: Array, side: int) -> Array:
    return resample(region.pixels, region.usable, region.mask, boxes, (side, side)).swapaxes(0, 1)


def volume_patches(cells: Array, volumes: Groups, spans: Array) -> Patches:
    """Resample `volume_cells` across the planes, with the same area weights as within them.

    ``spans`` is ``(volume, 2)``: where each patch starts among its own planes, and its length.
    """
    xp = volumes.backend.xp
    rows, real = volumes.padded_rows()
    start, step = spans[:, :1, None], spans[:, 1:, None] / VOLUME_CELLS
    centres, width = start + step * (xp.arange(VOLUME_CELLS)[:, None] + 0.5), xp.maximum(step, 1)
    ends = xp.arange(rows.shape[1] + 1)
    ends = xp.minimum(xp.maximum(ends, centres - width / 2), centres + width / 2)
    # In whole numbers, so that the sums are exact.
    weights = xp.diff(xp.rint(256 * (ends - centres) / width)) * real[:, None]
    layers = (cells[:, layer].reshape(len(cells), -1).take(rows, axis=0) for layer in range(3))
    grey, usable, inside = (layer.astype(np.float64) for layer in layers)
    seen = weights @ usable
    fields = ratio(weights @ (grey * usable), seen, 0), seen / 65280, weights @ inside / 65280
    return Patches(*(field.reshape(-1, *(VOLUME_CELLS,) * 3) for field in fields))


def blur(field: Array, share: float) -> Array:
    """A Gaussian over each patch, with zeros beyond it; sigma is a share of the lesion's size."""
    return gaussian(field, share * field.shape[-1] / FIELD)


def fourth_power(field: Array) -> Array:
    """Ten times as fast as ``field ** 4``."""
    square = field * field
    return square * square


def total(field: Array) -> Array:
    """The sum over each patch."""
    return field.reshape(len(field), -1).sum(-1)


def each(values: Array, like: Array) -> Array:
    """One value a patch, shaped to broadcast against the patches."""
    return values.reshape(-1, *(1,) * (like.ndim - 1))


def slopes(field: Array) -> list[Array]:
    """The gradient along each of the patch's axes, per cell."""
    return [derivative(field, axis) for axis in range(1, field.ndim)]


def dot(first: list[Array], second: list[Array]) -> Array:
    """Of two vector fields, each a list of its components."""
    products = [a * b for a, b in zip(first, second, strict=True)]
    return sum(products[1:], products[0])


def norm(vectors: list[Array]) -> Array:
    return backend_of(vectors[0]).xp.sqrt(dot(vectors, vectors))
