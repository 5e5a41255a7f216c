"""What the compute stage hands to the finish stage: an outline, and what was learnt of it."""

import math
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
from ovgpu.pipeline.subject import Part, Subject
from ovgpu.planes import is_sparse
from ovgpu.scan import Scan

Source = Literal["given", "automatic", "field_of_view"]
LEAST_PIXELS = 16
"""A region with fewer usable pixels in every plane is too small to classify."""
_MOST_OUTSIDE = 0.2
"""A mask with more of itself outside the field of view may not belong to its scan."""

_NOTHING = {
    "given": "the given mask is empty",
    "automatic": "no lesion was found",
    "field_of_view": "the scan shows no echoes",
}


@dataclass(eq=False)
class Finding:
    """All of it is on the host, and on the grid of its part."""

    subject: Subject
    part: Part
    first: int
    """The row of its first plane in the wave's layers."""
    source: Source
    number: int
    """Its label in a given mask."""
    areas: NDArray[np.int64]
    """The region's pixels in each plane."""
    usable_areas: NDArray[np.int64]
    """Those of them that hold echoes."""
    outside: int
    """The pixels of a given mask that lie outside the field of view."""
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
        return self.part.scan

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
    def size(self) -> float:
        """Its pixels or voxels, in millimetres as far as they are known: panes may differ."""
        return int(self.areas.sum()) * math.prod(step or 1 for step in self.scan.spacing_mm)

    @property
    def can_be_classified(self) -> bool:
        return bool((self.weights >= LEAST_PIXELS).any())

    @cached_property
    def values(self) -> NDArray[np.float64]:
        """The described planes' features, ``(plane, name)``."""
        return self.arrays.get("features", np.empty((0, 0))).take(self.columns, axis=1)

    def draw(self, mask: NDArray[np.bool_]) -> None:
        """Add the region to a mask on the file's grid."""
        box, start = self.part.frame.view(mask)[self._window], 0
        for planes in split(box) if box.size else ():
            planes |= self.cut(slice(start, start := start + len(planes)))
            spool.release(mask)

    def cut(self, planes: slice = slice(None)) -> NDArray[np.bool_]:
        """Planes of the region, counted within its box and cut to that."""
        if self.source == "given" and self.part.labels is not None:
            spool.release(self.part.labels)
            return self.part.labels[self._window][planes] == self.number
        depth, rows, columns = (self.box[:, 1] - self.box[:, 0]).tolist()
        bits = self.arrays["mask"].reshape(depth, rows, -1)[planes]
        return np.unpackbits(bits, axis=2, count=columns).view(np.bool_)

    @property
    def _window(self) -> tuple[slice, ...]:
        return tuple(slice(*ends) for ends in self.box.tolist())

    @property
    def notes(self) -> list[str]:
        """What the user should know of the region itself."""
        notes = [_NOTHING[self.source]] if self.is_empty else []
        if self.scan.kind == "volume" and not self.is_solid:
            notes.append("the mask outlines single planes, so nothing is measured in 3D")
        return notes + outside_notes(self.outside / max(int(self.areas.sum()), 1))

    @property
    def position(self) -> dict[str, int]:
        """The middle of its largest section, on the file's grid."""
        return dict(
            zip(("plane", "row", "column"), self.part.frame.to_file(self.centre), strict=True)
        )


def outside_notes(share: float) -> list[str]:
    return [f"{share:.0%} of the mask lies outside the field of view"] * (share > _MOST_OUTSIDE)


def whole_mask(findings: Sequence[Finding]) -> NDArray[np.bool_]:
    """All regions of one scan, on its file's grid."""
    mask = spool.allocate(findings[0].subject.scan.pixels.shape, np.bool_)
    for finding in findings:
        finding.draw(mask)
    return mask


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
