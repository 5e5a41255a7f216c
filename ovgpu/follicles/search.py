"""Where in a scan to look for follicles, and at what scale."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import Array, Device, backend_of, get_backend, to_host
from ovgpu.errors import OvgpuError
from ovgpu.follicles.finder import find_follicles
from ovgpu.follicles.measure import diameter_of, tidy
from ovgpu.follicles.settings import Threshold
from ovgpu.follicles.smoothing import Floats, Level
from ovgpu.follicles.threshold import threshold_follicles
from ovgpu.preprocess.view import field_of_view
from ovgpu.scan import Scan

_USUAL_DEPTH_MM = 60
_USUAL_OVARY_MM = 25
_MARGIN_MM = 6
"""Kept around an ovary, so that its outermost follicles have their surroundings."""


@dataclass(frozen=True, eq=False)
class Search:
    """A scan and its ovary, if outlined. Images and the frames of a cine are flat sections."""

    scan: Scan
    ovary: NDArray[np.bool_] | None
    device: Device = "cpu"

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
        xp = get_backend(self.device).xp
        pixels = self.scan.pixels[planes]
        ovary = None if self.ovary is None else self.ovary[planes]
        labels = np.zeros(pixels.shape, np.uint16)
        if ovary is not None and not ovary.any():
            return labels
        spacing = self._working_spacing(ovary)
        box = (slice(None),) * 3 if ovary is None else _around(ovary, _MARGIN_MM / spacing)

        valid = None if self.scan.valid is None else xp.asarray(self.scan.valid[planes])
        if self.flat:
            whole = xp.asarray(pixels)
            fan, clean = (part[box] for part in field_of_view(whole, valid))
            grey, region = _without_marks(whole[box], fan, clean, spacing)
        elif ovary is None:
            grey = xp.asarray(pixels)
            region = field_of_view(grey, valid).fan
        else:
            grey, region = xp.asarray(pixels[box]), True
        if ovary is not None:
            region = xp.asarray(ovary[box]) & region

        if threshold and self.flat:
            found = threshold_follicles(grey, region, threshold)
        else:
            ovary_mm = None if ovary is None else self._diameter(ovary, spacing)
            found = find_follicles(grey, region, spacing, flat=self.flat, ovary_mm=ovary_mm)
        labels[box] = tidy(to_host(found) * (True if ovary is None else ovary[box]))
        return labels

    def check(self) -> None:
        """Refuse what would give a count of 0 that says nothing about the ovary."""
        if self.ovary is not None and not self.ovary.any():
            raise OvgpuError("the mask is empty: outline the ovary, or give no mask")
        if all(plane.min() == plane.max() for plane in self.scan.pixels):
            raise OvgpuError("the scan is blank: export it again")

    def _diameter(self, ovary: NDArray[np.bool_], spacing: Floats) -> float:
        areas = np.array([np.count_nonzero(plane) for plane in ovary]) * spacing.prod()
        return float(diameter_of(areas.max() if self.flat else areas.sum(), flat=self.flat))

    def _working_spacing(self, ovary: NDArray[np.bool_] | None) -> Floats:
        """The spacing or, to set the sizes searched for, a guess that is never reported."""
        if self.spacing_mm is not None:
            return self.spacing_mm
        guess = _USUAL_DEPTH_MM / self.scan.pixels.shape[1]
        if ovary is not None:
            guess = np.sqrt(guess * _USUAL_OVARY_MM / self._diameter(ovary, np.ones(3)))
        plane, row, column = self.scan.spacing_mm
        row = row or column or guess
        return np.array([1.0 if self.flat else plane or row, row, column or row])


def _around(mask: NDArray[np.bool_], margins: Floats) -> tuple[slice, ...]:
    spans = (np.flatnonzero(mask.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1)))
    return tuple(
        slice(max(0, span[0] - margin), span[-1] + 1 + margin)
        for span, margin in zip(spans, np.ceil(margins).astype(int), strict=True)
    )


def _without_marks(pixels: Array, fan: Array, clean: Array, spacing: Floats) -> tuple[Array, Array]:
    """Calipers and text filled in from the echoes around them, and where such echoes exist.

    Otherwise a caliper's line would cut a follicle in two.
    """
    xp = backend_of(pixels).xp
    weight, total = (Level(a, spacing, True).blurred(0.5).values for a in (clean, pixels * clean))
    filled = xp.rint(total / xp.maximum(weight, 1e-3)).astype(np.uint8)
    known = weight > 0.1
    return xp.where(fan & ~clean & known, filled, pixels), fan & known
