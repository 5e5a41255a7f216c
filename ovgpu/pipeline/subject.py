"""What the read stage hands to the compute stage."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ovgpu.errors import OvgpuError
from ovgpu.scan import Scan


@dataclass(frozen=True, eq=False)
class Subject:
    """A scan, with its own mask if that is to be its region."""

    scan: Scan
    mask: NDArray[np.bool_] | None = None
    seed: tuple[int, ...] | None = None
    """A point in the lesion, for the segmenter; see `Scan.locate`."""
    truth: NDArray[np.bool_] | None = None
    """A mask that stays on the host, to compare the outline with."""
    needs_features: bool = True
    notes: tuple[str, ...] = ()
    """For the case's message."""

    def __post_init__(self) -> None:
        shape = self.scan.pixels.shape
        if self.mask is not None and self.mask.shape != shape:
            raise OvgpuError(f"the mask's shape {self.mask.shape} is not the scan's {shape}")
        if self.seed:
            self.scan.locate(self.seed)
