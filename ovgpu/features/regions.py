"""A region of a stack, and the ways to put it on a fixed grid."""

from typing import NamedTuple

import numpy as np

from ovgpu.backend import Array, backend_of
from ovgpu.kernels.resample import resample
from ovgpu.kernels.tallies import Extents, plane_extents


class Region(NamedTuple):
    """Stacks ``(plane, row, column)`` of one shape on one device. Any padding is all zeros."""

    pixels: Array
    mask: Array
    usable: Array
    """True on echoes; false on calipers, text, colour and the frame."""

    @property
    def echoes(self) -> Array:
        return self.mask & self.usable

    def resampled(
        self, boxes: Array, shape: tuple[int, int], grids: Array | None = None
    ) -> "Region":
        """Each plane's box (top, left, height, width) on a grid; see `resample`."""
        grey, usable, mask = resample(self.pixels, self.usable, self.mask, boxes, shape, grids)
        return Region(grey, mask > 127, usable > 127)


def bounds(mask: Array) -> tuple[Array, Array]:
    """`centre_and_size` of each plane's bounding box."""
    return centre_and_size(plane_extents(mask))


def centre_and_size(box: Extents) -> tuple[Array, Array]:
    """Both float64 ``(plane, 2)``. An empty box is one pixel wide."""
    xp = backend_of(box.area).xp
    start, stop = xp.stack([box.top, box.left], axis=1), xp.stack([box.bottom, box.right], axis=1)
    return (start + stop) / 2, xp.maximum(stop - start, 1).astype(np.float64)


def boxes_around(centre: Array, size: Array) -> Array:
    """Boxes as `Region.resampled` takes them."""
    return backend_of(centre).xp.concatenate([centre - size / 2, size], axis=1)
