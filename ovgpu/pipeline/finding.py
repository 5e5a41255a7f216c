"""What the compute stage hands to the finish stage: a scan's region, and what was learnt of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import Array
from ovgpu.backend.transfer import download
from ovgpu.io import spool
from ovgpu.io.formats.scanfile import split
from ovgpu.pipeline.subject import Subject
from ovgpu.planes import is_sparse
from ovgpu.scan import Scan

Source = Literal["given", "automatic", "field_of_view"]
LEAST_PIXELS = 16
"""A region with fewer usable pixels in every plane is too small to classify."""

_NOTHING = {
    "given": "the given mask is empty",
    "automatic": "no lesion was found",
    "field_of_view": "the scan shows no echoes",
}


@dataclass(eq=False)
class Finding:
    """All of it is on the host."""

    subject: Subject
    first: int
    """The row of the scan's first plane in its wave."""
    source: Source
    areas: NDArray[np.int64]
    """The region's pixels in each plane."""
    usable_areas: NDArray[np.int64]
    """Those of them that hold echoes."""
    box: NDArray[np.int64]
    """``(3, 2)``: the region's start and stop along each axis."""
    centre: tuple[int, int, int]
    """The region's largest plane, and the middle of its box there."""
    planes: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, np.intp))
    """The planes that were described."""
    names: tuple[str, ...] = ()
    """The features that this scan has."""
    columns: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, np.intp))
    """Where those lie among the wave's."""
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)
    """Its rows of what came down in the wave's `Parcel`."""

    @property
    def scan(self) -> Scan:
        return self.subject.scan

    @property
    def weights(self) -> NDArray[np.int64]:
        return self.usable_areas[self.planes]

    @cached_property
    def is_empty(self) -> bool:
        return not self.areas.any()

    @cached_property
    def is_solid(self) -> bool:
        """Whether the region is a whole lesion in 3D."""
        return self.scan.kind == "volume" and not (self.source == "given" and is_sparse(self.areas))

    @property
    def can_be_classified(self) -> bool:
        return bool((self.weights >= LEAST_PIXELS).any())

    @cached_property
    def values(self) -> NDArray[np.float64]:
        """The described planes' features, ``(plane, name)``."""
        return self.arrays.get("features", np.empty((0, 0))).take(self.columns, axis=1)

    @cached_property
    def mask(self) -> NDArray[np.bool_]:
        """The region on the scan's own grid."""
        if self.source == "given" and self.subject.mask is not None:
            return self.subject.mask
        mask = spool.allocate(self.scan.pixels.shape, np.bool_)
        if not self.is_empty:
            box = mask[*(slice(*ends) for ends in self.box.tolist())]
            bits, start = self.arrays["mask"].reshape(*box.shape[:2], -1), 0
            for part in split(box):
                own = bits[start : (start := start + len(part))]
                part[...] = np.unpackbits(own, axis=2, count=box.shape[2]).view(np.bool_)
                spool.release(mask)
        return mask

    def message(self, *more: str) -> str:
        notes = [_NOTHING[self.source]] if self.is_empty else []
        if self.scan.kind == "volume" and not self.is_solid:
            notes.append("the mask outlines single planes, so nothing is measured in 3D")
        return "; ".join([*notes, *more, *self.subject.notes, *self.scan.notes])

    def plane_table(self, scores: dict[str, NDArray[Any]] | None = None) -> dict[str, NDArray[Any]]:
        """The described planes' rows of ``planes.parquet``."""
        features = dict(zip(self.names, self.values.T, strict=True))
        return {"plane": self.planes, "region_pixels": self.weights, **(scores or {}), **features}


class Parcel:
    """A wave's results, collected on the device so that they come down in one transfer."""

    def __init__(self) -> None:
        self._arrays: list[Array] = []
        self._addresses: list[tuple[str, Sequence[dict[str, NDArray[Any]]], Sequence[int]]] = []

    def add(
        self,
        name: str,
        array: Array,
        owners: Sequence[dict[str, NDArray[Any]]],
        counts: Sequence[int] | NDArray[np.int64] | None = None,
    ) -> None:
        """Each of ``owners`` gets the next of ``counts`` rows, by default one, as ``name``."""
        self._arrays.append(array)
        self._addresses.append((name, owners, [1] * len(owners) if counts is None else [*counts]))

    def deliver(self) -> None:
        for array, (name, owners, counts) in zip(
            download(self._arrays), self._addresses, strict=True
        ):
            for owner, count, stop in zip(owners, counts, accumulate(counts), strict=True):
                owner[name] = array[stop - count : stop]
