"""A region of a stack, and the ways to put it on a fixed grid."""

from typing import NamedTuple

import numpy as np

from ovgpu.backend import Array, backend_of
from ovgpu.kernels.resample import resample


class Region(NamedTuple):
    """Stacks ``(plane, row, column)`` of one shape on one device."""

    pixels: Array
    mask: Array
    usable: Array
    """True on echoes; false on calipers, text, colour and the frame."""

    @property
    def echoes(self) -> Array:
        return self.mask & self.usable

    def resampled(self, boxes: Array, shape: tuple[int, int]) -> "Region":
        """Each plane's box (top, left, height, width) on a grid of ``shape``."""
        grey, usable, mask = resample(self.pixels, self.usable, self.mask, boxes, shape)
        return Region(grey, mask > 127, usable > 127)


def bounds(mask: Array) -> tuple[Array, Array]:
    """The centre and the size of each plane's bounding box, as float64 ``(plane, 2)``."""
    xp = backend_of(mask).xp
    profiles = mask.any(axis=2), mask.any(axis=1)
    start = xp.stack([profile.argmax(1) for profile in profiles], axis=1)
    stop = xp.stack([p.shape[1] - p[:, ::-1].argmax(1) for p in profiles], axis=1)
    return (start + stop) / 2, (stop - start).astype(np.float64)


def boxes_around(centre: Array, size: Array) -> Array:
    """Boxes as `Region.resampled` takes them."""
    return backend_of(centre).xp.concatenate([centre - size / 2, size], axis=1)
