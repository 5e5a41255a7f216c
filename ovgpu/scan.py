"""A scan: grey pixels and their geometry, valid once built."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from ovgpu.errors import OvgpuError

Kind = Literal["image", "cine", "volume"]
Spacing = tuple[float | None, float | None, float | None]
"""Millimetres between planes, rows and columns; None where unknown."""
Box = tuple[slice, ...]
"""Planes, rows and columns, each with an explicit start and stop."""
AXES = ("plane", "row", "column")


class Beam(NamedTuple):
    """The file's axis along which depth grows: 0 plane, 1 row, 2 column."""

    axis: int
    reversed: bool
    """True if depth falls as the index rises."""

    def __str__(self) -> str:
        return AXES[self.axis] + (" reversed" if self.reversed else "")


class Pane(NamedTuple):
    """One picture on the scanner's screen, in the file's own axes."""

    box: Box
    spacing_mm: Spacing


@dataclass(frozen=True, eq=False)
class Placement:
    """Where a viewer shows a scan's file, so that masks can be matched to it and laid over it."""

    affine: NDArray[np.float64]
    """4 x 4, from (column, row, plane) to millimetres on DICOM's axes (left, back, head)."""
    stated: bool = True
    """False if the file gives no position, and ``affine`` is only the viewers' default."""
    orientation: int = 1
    """The EXIF orientation by which the stored picture was turned upright."""


@dataclass(frozen=True, eq=False)
class Scan:
    """Pixels as uint8 ``(plane, row, column)``, in the order of the file."""

    pixels: NDArray[np.uint8]
    kind: Kind
    spacing_mm: Spacing = (None, None, None)
    valid: NDArray[np.bool_] | None = None
    """False where the file shows that a pixel is no echo (colour, outside the sweep). Has the
    shape of ``pixels``, possibly as a broadcast view. None where the file says nothing."""
    notes: tuple[str, ...] = ()
    """What reading changed or doubted, for the case's message."""
    placement: Placement | None = None
    """None for a scan that came from no file."""
    regions: tuple[Pane, ...] = ()
    """The pictures of a split screen, where the header names two or more."""

    def __post_init__(self) -> None:
        if self.pixels.ndim != 3 or self.pixels.dtype != np.uint8 or not self.pixels.size:
            raise OvgpuError("a scan's pixels must be a uint8 array (plane, row, column)")
        if self.kind not in get_args(Kind):
            raise OvgpuError(f"a scan's kind is image, cine or volume, not {self.kind!r}")
        if self.kind == "image" and len(self.pixels) > 1:
            raise OvgpuError(
                f"an image has one plane, not {len(self.pixels)}: give its kind as cine or volume"
            )
        if len(self.spacing_mm) != 3 or not all(
            step is None or 0 < step < np.inf for step in self.spacing_mm
        ):
            raise OvgpuError(
                "a scan's spacing_mm is (plane, row, column), each positive or None, "
                f"not {self.spacing_mm!r}"
            )
        if self.valid is not None and self.valid.shape != self.pixels.shape:
            raise OvgpuError("a scan's `valid` must have the shape of its pixels")

    def locate(self, seed: tuple[int, ...]) -> tuple[int, int, int]:
        """A seed as (plane, row, column). It may leave the plane out if there is only one."""
        shape = self.pixels.shape
        if len(seed) == 2 and shape[0] > 1:
            raise OvgpuError(
                f"the seed {seed} names no plane, and the scan has {shape[0]}: "
                "write it as plane x row x column"
            )
        plane, row, column = point = (0, *seed)[-3:]
        if not all(0 <= at < size for at, size in zip(point, shape, strict=True)):
            raise OvgpuError(
                f"the seed {seed} lies outside the scan's {shape} planes, rows and columns: "
                "give a point inside the lesion, counted from 0"
            )
        return plane, row, column
