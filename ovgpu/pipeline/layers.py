"""Named stacks on a device, held whole or made a slab at a time."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ovgpu import budget
from ovgpu.backend import Array, Backend
from ovgpu.io import spool

Planes = slice | NDArray[np.intp]
Stacks = dict[str, Array]


class Layers:
    """Stacks with a row for each plane of a wave.

    ``make`` gives them for some planes. It runs once if the wave fits the memory budget. A scan too
    large for that has a wave of its own, and is made anew a slab at a time whenever it is walked.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        backend: Backend,
        make: Callable[[Planes], Stacks],
        slab: int | None = None,
    ) -> None:
        self.shape, self.backend, self._make = shape, backend, make
        self._slab = slab or max(1, budget.SLAB_VOXELS[backend.device] // (shape[1] * shape[2]))
        self.fits = shape[0] <= self._slab
        self._whole: Stacks = {}

    def extended(self, more: Callable[[Planes, Stacks], Stacks]) -> "Layers":
        """These layers, and those that ``more`` makes of them."""

        def make(planes: Planes) -> Stacks:
            stacks = self._take(planes)
            return stacks | more(planes, stacks)

        return Layers(self.shape, self.backend, make, self._slab)

    def gathered(self, planes: NDArray[np.intp]) -> "Layers":
        """Layers whose rows are these planes, of which some may come twice."""
        room = budget.ROOM_FOR_MORE_LESIONS[self.backend.device] if self.fits else 1
        shape, slab = (len(planes), *self.shape[1:]), int(self._slab * room)
        return Layers(shape, self.backend, lambda rows: self._take(planes[rows]), slab)

    def walk(self, planes: NDArray[np.intp], *names: str) -> Iterator[tuple[slice, list[Array]]]:
        """The named stacks' ``planes``, and which of ``planes`` each slab holds."""
        for start in range(0, len(planes), self._slab):
            rows = slice(start, start + self._slab)
            stacks = self._take(planes[rows], names)
            yield rows, [stacks[name] for name in names]

    def map(self, function: Callable[..., Array], planes: NDArray[np.intp], *names: str) -> Array:
        """``function(rows, *stacks)`` for each slab of `walk`, joined along the first axis."""
        parts = [function(rows, *stacks) for rows, stacks in self.walk(planes, *names)]
        return parts[0] if len(parts) == 1 else self.backend.xp.concatenate(parts)

    def _take(self, planes: Planes, names: tuple[str, ...] = ()) -> Stacks:
        if not isinstance(planes, slice) and (np.diff(planes) == 1).all():
            planes = slice(int(planes[0]), int(planes[-1]) + 1)  # a view, not a copy
        if not self.fits:
            return self._make(planes)
        self._whole = self._whole or self._make(slice(None))
        index = planes if isinstance(planes, slice) else self.backend.xp.asarray(planes)
        return {name: self._whole[name][index] for name in names or self._whole}


def upload(stack: NDArray[Any], planes: Planes, backend: Backend) -> Array:
    """Planes of a host stack, on the device."""
    spool.release(stack)
    return backend.xp.asarray(np.ascontiguousarray(stack[planes]))
