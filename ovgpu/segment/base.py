"""What every segmenter does, in four steps that a pipeline can slab and batch."""

from abc import ABC, abstractmethod

from ovgpu.backend import Array
from ovgpu.kernels.cells import outline_cells
from ovgpu.preprocess.view import View
from ovgpu.scan import Kind

Point = tuple[int, int, int]
"""Plane, row and column."""


class Segmenter(ABC):
    """Every step takes and gives arrays of one device, with the plane as their first axis."""

    @abstractmethod
    def to_grid(self, pixels: Array, view: View) -> Array:
        """Plane-wise: uint8 ``(plane, channel, row, column)`` of one size for all scans."""

    @abstractmethod
    def detect(self, grids: Array) -> Array:
        """Plane-wise: uint8 ``(plane, row, column)``, the belief in a lesion from 0 to 255."""

    @abstractmethod
    def join(
        self,
        evidence: Array,
        grids: Array,
        *,
        kind: Kind,
        shape: tuple[int, ...],
        seed: Point | None,
    ) -> Array:
        """One whole case: uint8 on the grid, above 127 in one coherent lesion or nowhere.

        ``shape`` is the scan's, and ``seed`` a pixel of the scan that lies in the lesion.
        """

    def to_scan(self, joined: Array, view: View) -> Array:
        """Plane-wise: the bool mask on the scan's own pixels."""
        return outline_cells(joined, view.fan)

    def segment(
        self,
        pixels: Array,
        view: View,
        *,
        kind: Kind,
        seed: Point | None = None,
    ) -> Array:
        """All four steps, for a scan that fits in memory."""
        grids = self.to_grid(pixels, view)
        evidence = self.detect(grids)
        joined = self.join(evidence, grids, kind=kind, shape=pixels.shape, seed=seed)
        return self.to_scan(joined, view)
