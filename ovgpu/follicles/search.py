"""Where in a scan to look for follicles, and at what scale."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import Array, backend_of, to_host
from ovgpu.errors import OvgpuError
from ovgpu.follicles.finder import find_follicles
from ovgpu.follicles.measure import diameter_of, tidy
from ovgpu.follicles.settings import Threshold
from ovgpu.follicles.smoothing import Floats, Level
from ovgpu.follicles.threshold import threshold_follicles
from ovgpu.scan import Scan

_USUAL_DEPTH_MM = 60
_USUAL_OVARY_MM = 25
_FILL_PIXELS = 4
_MARGIN_MM = 6
"""Kept around an ovary, so that its outermost follicles have their surroundings."""


@dataclass(frozen=True, eq=False)
class Search:
    """A scan and its ovary, if outlined. Images and the frames of a cine are flat sections."""

    scan: Scan
    ovary: NDArray[np.bool_] | None
    crop: Callable[..., list[Array]]
    """``crop(box, *names)`` gives a box of the scan on its device: ``pixels``, ``fan``, ``clean``,
    ``valid`` if the scan has that, or the ovary as ``given``."""

    @property
    def flat(self) -> bool:
        return self.scan.kind != "volume" or len(self.scan.pixels) == 1

    @property
    def spacing_mm(self) -> Floats | None:
        """None unless every spacing that matters is known. Sections lie 1 apart."""
        plane, row, column = self.scan.spacing_mm
        spacing = (1.0 if self.flat else plane, row, column)
        return None if None in spacing else np.array(spacing, float)

    def labels(self, planes: slice, threshold: Threshold | None = None) -> NDArray[np.uint16]:
        """The follicles of some planes, numbered from the largest.

        ``threshold`` asks for the finder of Purnama et al., which takes sections only.
        """
        ovary = None if self.ovary is None else self.ovary[planes]
        labels = np.zeros(self.scan.pixels[planes].shape, np.uint16)
        if ovary is not None and not ovary.any():
            return labels
        spacing = self._working_spacing
        box: tuple[slice, ...] = (slice(None),) * 3
        if ovary is not None:
            box = _around(ovary, _MARGIN_MM / spacing)
        own = range(len(self.scan.pixels))[planes][box[0]]
        names = ["pixels", "fan", "clean", *["given"] * (ovary is not None)]
        names += ["valid"] * (self.scan.valid is not None)
        stacks = self.crop((slice(own.start, own.stop), *box[1:]), *names)
        layers = dict(zip(names, stacks, strict=True))
        grey, fan, clean = stacks[:3]
        if self.flat:
            grey = _without_marks(grey, fan, clean, layers.get("valid", True))
        # A drawn picture may have no fan to find; the black around it holds no closed space.
        region = (
            fan | ~fan.any(axis=(1, 2), keepdims=True) if ovary is None else layers["given"] > 0
        )
        if "valid" in layers and not self.flat:
            region = region & layers["valid"]

        if threshold and self.flat:
            found = threshold_follicles(grey, region, threshold)
        else:
            ovary_mm = None if ovary is None else self._diameter(spacing)
            found = find_follicles(grey, region, spacing, flat=self.flat, ovary_mm=ovary_mm)
        labels[box] = tidy(to_host(found if ovary is None else found * region))
        return labels

    def check(self) -> None:
        """Refuse what would give a count of 0 that says nothing about the ovary."""
        if self.ovary is not None and not self.ovary_voxels:
            raise OvgpuError("the mask is empty: outline the ovary, or give no mask")
        if all(plane.min() == plane.max() for plane in self.scan.pixels):
            raise OvgpuError("the scan is blank: export it again")

    @cached_property
    def ovary_voxels(self) -> int:
        """In a volume, or in the largest section; 0 without a mask."""
        areas = [0] if self.ovary is None else [np.count_nonzero(plane) for plane in self.ovary]
        return int(max(areas) if self.flat else sum(areas))

    def _diameter(self, spacing: Floats) -> float:
        return float(diameter_of(np.array(self.ovary_voxels * spacing.prod()), flat=self.flat))

    @cached_property
    def _working_spacing(self) -> Floats:
        """The spacing or, to set the sizes searched for, a guess that is never reported."""
        guess = _USUAL_DEPTH_MM / self.scan.pixels.shape[1]
        if self.ovary is not None:
            guess = np.sqrt(guess * _USUAL_OVARY_MM / self._diameter(np.ones(3)))
        plane, row, column = self.scan.spacing_mm
        row = row or column or guess
        return np.array([1.0 if self.flat else plane or row, row, column or row])


def _around(mask: NDArray[np.bool_], margins: Floats) -> tuple[slice, ...]:
    spans = (np.flatnonzero(mask.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1)))
    return tuple(
        slice(max(0, span[0] - margin), span[-1] + 1 + margin)
        for span, margin in zip(spans, np.ceil(margins).astype(int), strict=True)
    )


def _without_marks(pixels: Array, fan: Array, clean: Array, valid: Array) -> Array:
    """Calipers, text and colour filled in from around them, or they would cut follicles in two."""
    xp = backend_of(pixels).xp

    def total(stack: Array) -> Array:
        return stack.sum(axis=(1, 2), keepdims=True, dtype=np.float32)

    strokes = fan & valid & ~clean
    # What covers much of the fan is sharp speckle, not writing.
    echo = ~fan | (valid & ~(strokes & (5 * total(strokes) < total(fan))))
    weight, near = (
        Level(stack, np.ones(3), True).blurred(_FILL_PIXELS).values
        for stack in (echo, pixels * echo)
    )
    # Far from any echo, as inside a vessel's colour, the fill is average tissue.
    average = total(pixels * fan) / xp.maximum(total(fan), 1)
    filled = xp.rint((near + 0.01 * average) / (weight + 0.01)).astype(np.uint8)
    return xp.where(echo, pixels, filled)
