"""What goes into the pipeline, and what comes out."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import Array
from ovgpu.errors import OvgpuError
from ovgpu.pipeline.slabs import Slabs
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


@dataclass(frozen=True, eq=False)
class Subject:
    """A scan, with its own mask if that is to be its region."""

    scan: Scan
    mask: NDArray[np.bool_] | None = None
    seed: tuple[int, ...] | None = None
    """A point in the lesion, for the segmenter; see `Scan.locate`."""

    def __post_init__(self) -> None:
        shape = self.scan.pixels.shape
        if self.mask is not None and self.mask.shape != shape:
            raise OvgpuError(f"the mask's shape {self.mask.shape} is not the scan's {shape}")
        if self.seed:
            self.scan.locate(self.seed)


@dataclass(eq=False)
class Finding:
    """A scan's region, and what has been learnt of it."""

    slabs: Slabs
    source: Source
    mask: Array
    """On the device if the scan is, else on the host."""
    areas: NDArray[np.int64]
    """The mask's pixels in each plane."""
    usable_areas: NDArray[np.int64]
    """Those of them that hold echoes."""
    box: NDArray[np.int64]
    """``(3, 2)``: the mask's start and stop along each axis."""
    measurements: dict[str, float | None] = field(default_factory=dict)
    planes: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, np.intp))
    """The planes that were described."""
    names: tuple[str, ...] = ()
    values: NDArray[Any] = field(default_factory=lambda: np.empty((0, 0)))
    """Their features, ``(plane, name)``, on the host."""
    notes: list[str] = field(default_factory=list)

    @property
    def scan(self) -> Scan:
        return self.slabs.scan

    @property
    def weights(self) -> NDArray[np.int64]:
        return self.usable_areas[self.planes]

    @property
    def is_empty(self) -> bool:
        return not self.areas.any()

    @property
    def is_solid(self) -> bool:
        """Whether the region is a whole lesion in 3D."""
        return self.scan.kind == "volume" and not (self.source == "given" and is_sparse(self.areas))

    @property
    def can_be_classified(self) -> bool:
        return bool((self.weights >= LEAST_PIXELS).any())

    @property
    def message(self) -> str:
        notes = [_NOTHING[self.source]] if self.is_empty else []
        if self.scan.kind == "volume" and not self.is_solid:
            notes.append("the mask outlines single planes, so nothing is measured in 3D")
        return "; ".join([*notes, *self.notes, *self.scan.notes])

    def plane_table(self, scores: dict[str, NDArray[Any]] | None = None) -> dict[str, NDArray[Any]]:
        """The described planes' rows of ``planes.parquet``."""
        features = dict(zip(self.names, self.values.T, strict=True))
        return {"plane": self.planes, "region_pixels": self.weights, **(scores or {}), **features}
