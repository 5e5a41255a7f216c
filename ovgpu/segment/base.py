"""What every segmenter does, in four steps that each take a whole wave's planes."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ovgpu import budget
from ovgpu.backend import Array, Backend, backend_of
from ovgpu.kernels.cells import outline_cells
from ovgpu.kernels.groups import Groups
from ovgpu.preprocess.view import View
from ovgpu.scan import Kind

Point = tuple[int, int, int]
"""Plane, row and column."""


class Layout(NamedTuple):
    """What a segmenter needs to know of a scan beside its pixels."""

    kind: Kind
    shape: tuple[int, ...]
    seed: Point | None = None
    """A pixel that lies in the lesion."""


class Cases(Groups):
    """The scans whose planes share a stack."""

    def __init__(self, layouts: Sequence[Layout], backend: Backend) -> None:
        super().__init__([layout.shape[0] for layout in layouts], backend)
        self._layouts = layouts
        self.is_volume = np.array([layout.kind == "volume" for layout in layouts])
        self.is_seeded = np.array([layout.seed is not None for layout in layouts])

    def seed_cells(self, side: int) -> dict[int, Point]:
        """By case: the cell of a square grid that holds its seed, among the case's own planes."""

        def cell(seed: Point, shape: tuple[int, ...]) -> Point:
            row, column = ((2 * seed[k] + 1) * side // (2 * shape[k]) for k in (1, 2))
            return seed[0], row, column

        return {i: cell(seed, shape) for i, (_, shape, seed) in enumerate(self._layouts) if seed}

    def take(self, cases: NDArray[np.intp]) -> "Cases":
        return Cases([self._layouts[case] for case in cases], self.backend)

    def by_plane(self, values: Array) -> Array:
        """A value a case, shaped to broadcast against the stack."""
        return self.repeat(values)[:, None, None]


class Segmenter(ABC):
    """Every step takes and gives arrays of one device, with the plane as their first axis."""

    bytes_a_plane: int
    """About how much memory `detect` needs for each plane that it is given."""

    @abstractmethod
    def to_grid(self, pixels: Array, view: View) -> Array:
        """Plane-wise: uint8 ``(plane, channel, row, column)`` of one size for all scans."""

    @abstractmethod
    def detect(self, grids: Array) -> Array:
        """Plane-wise: uint8 ``(plane, row, column)``, the belief in a lesion from 0 to 255."""

    @abstractmethod
    def join(self, evidence: Array, grids: Array, cases: Cases) -> tuple[Array, NDArray[np.intp]]:
        """Case-wise: the lesions, and on the host each one's case, in rising order.

        A case has one lesion or more. Each is a copy of its planes on the grid, in uint8: above 127
        in one coherent object, or nowhere.
        """

    def to_scan(self, joined: Array, view: View) -> Array:
        """Plane-wise: the bool mask on the scan's own pixels."""
        return outline_cells(joined, view.fan, view.sizes)

    def locate(self, grids: Array, cases: Cases) -> tuple[Array, NDArray[np.intp]]:
        """`detect`, on as many planes at a time as the budget allows, then `join`."""
        step = max(1, budget.SEGMENTER_BYTES[cases.backend.device] // self.bytes_a_plane)
        parts = [self.detect(grids[start : start + step]) for start in range(0, len(grids), step)]
        return self.join(cases.backend.xp.concatenate(parts), grids, cases)

    def segment(self, pixels: Array, view: View, *, kind: Kind, seed: Point | None = None) -> Array:
        """All four steps, for one scan that fits in memory. Gives all its lesions in one mask."""
        cases = Cases([Layout(kind, pixels.shape, seed)], backend_of(pixels))
        joined, _ = self.locate(self.to_grid(pixels, view), cases)
        return self.to_scan(joined.reshape(-1, len(pixels), *joined.shape[1:]).max(axis=0), view)
