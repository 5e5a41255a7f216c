"""A scan on its device: whole if it fits the memory budget, else a slab of planes at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import Array, Backend, to_host
from ovgpu.io import spool
from ovgpu.preprocess.view import View, view_of
from ovgpu.scan import Scan

SLAB_VOXELS = {"cpu": 2**24, "gpu": 2**28}
"""The stages hold about ten bytes for each voxel of a slab."""

Planes = slice | NDArray[np.intp]


class Slabs:
    """Hands out planes with their field of view. A scan that fits is uploaded only once."""

    def __init__(self, scan: Scan, backend: Backend) -> None:
        self.scan, self.backend = scan, backend
        self._step = max(1, SLAB_VOXELS[backend.device] // scan.pixels[0].size)
        self._whole = self._load(slice(None)) if len(scan.pixels) <= self._step else None

    def take(self, stack: Array, planes: Planes) -> Array:
        """Planes of a host or device stack, on the device."""
        spool.release(stack)
        return self.backend.xp.asarray(stack[planes])

    def _load(self, planes: Planes) -> tuple[Array, View]:
        spool.release(self.scan.pixels)
        spool.release(self.scan.valid)
        return view_of(self.scan, planes, self.backend)

    def walk(self, wanted: NDArray[np.intp] | None = None) -> Iterator[tuple[Planes, Array, View]]:
        """All planes, or the ``wanted`` ones in rising order: their index, pixels and view."""
        wanted = np.arange(len(self.scan.pixels)) if wanted is None else wanted
        for start in range(0, len(wanted), self._step):
            part = wanted[start : start + self._step]
            adjacent = part[-1] - part[0] + 1 == len(part)
            planes = slice(int(part[0]), int(part[-1]) + 1) if adjacent else part
            if self._whole is None:
                yield planes, *self._load(planes)
            else:
                pixels, view = self._whole
                yield planes, pixels[planes], View(view.fan[planes], view.clean[planes])

    def gather(self, masks: Iterator[tuple[Planes, Array]]) -> Array:
        """One mask from those of every slab. It stays on the device only if the scan does."""
        if self._whole is not None:
            ((_, whole),) = masks
            return whole
        joined: NDArray[Any] = spool.allocate(self.scan.pixels.shape, np.bool_)
        for planes, mask in masks:
            joined[planes] = to_host(mask)
            spool.release(joined)
        return joined
