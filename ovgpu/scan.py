"""A scan: grey pixels and their geometry, valid once built."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from ovgpu.errors import OvgpuError

Kind = Literal["image", "cine", "volume"]
Spacing = tuple[float | None, float | None, float | None]
"""Millimetres between planes, rows and columns; None where unknown."""


@dataclass(frozen=True, eq=False)
class Scan:
    """Pixels as uint8 ``(plane, row, column)``; the beam runs down the rows."""

    pixels: NDArray[np.uint8]
    kind: Kind
    spacing_mm: Spacing = (None, None, None)
    valid: NDArray[np.bool_] | None = None
    """False where the file shows that a pixel is no echo (colour, outside the sweep). Has the
    shape of ``pixels``, possibly as a broadcast view. None where the file says nothing."""
    notes: tuple[str, ...] = ()
    """What reading changed or doubted, for the case's message."""

    def __post_init__(self) -> None:
        if self.pixels.ndim != 3 or self.pixels.dtype != np.uint8 or not self.pixels.size:
            raise OvgpuError("a scan's pixels must be a uint8 array (plane, row, column)")
        if self.kind not in get_args(Kind):
            raise OvgpuError(f"a scan's kind is image, cine or volume, not {self.kind!r}")
