"""What the Viola-Jones paper's segmenter shares with its Otsu baselines."""

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import Array, backend_of
from ovgpu.kernels.cells import summarise_cells
from ovgpu.kernels.contour import evolve_contour
from ovgpu.kernels.tallies import plane_histograms
from ovgpu.preprocess.shapes import dilate, erode, fill_holes
from ovgpu.preprocess.view import View
from ovgpu.preprocess.wiener import wiener
from ovgpu.segment.base import Cases, Segmenter
from ovgpu.segment.objects import main_object, regrow
from ovgpu.segment.settings import OtsuSettings, ViolaJonesSettings

GREY, FAN = range(2)
_LEAST_CONTRAST = 0.2
"""A lesion differs from the rest of the fan by this share of the brighter one's grey value."""


def wavelet_grids(pixels: Array, view: View, settings: OtsuSettings | ViolaJonesSettings) -> Array:
    """The Wiener-filtered planes' Haar LL band on the grid, and the fan.

    The LL band is the mean of 2 x 2 blocks, so taking it and resizing it by area is one mean over
    each cell.
    """
    shape = (settings.grid, settings.grid)
    cells = summarise_cells(
        wiener(pixels, settings.wiener, view.sizes), view.fan, shape, view.sizes
    )
    return backend_of(pixels).xp.stack([cells.mean, cells.share], axis=1)


class WaveletSegmenter(Segmenter):
    """Filter, classify each pixel, remove stray objects, and run the active contour."""

    def __init__(self, settings: OtsuSettings | ViolaJonesSettings) -> None:
        self.settings, self.bytes_a_plane = settings, 16 * settings.grid**2

    def to_grid(self, pixels: Array, view: View) -> Array:
        return wavelet_grids(pixels, view, self.settings)

    def join(self, evidence: Array, grids: Array, cases: Cases) -> tuple[Array, NDArray[np.intp]]:
        """One lesion a case, as in the paper."""
        grey, fan = grids[:, GREY], grids[:, FAN] > 127
        seeds = cases.seed_cells(self.settings.grid)
        mask = main_object(dilate(erode(evidence > 127)), cases, seeds=seeds)
        if iterations := self.settings.contour_iterations:
            mask = evolve_contour(grey, mask, fan, iterations)
            regrow(mask, grey, fan, cases, seeds)
            mask = main_object(mask, cases)
        seeded = cases.backend.xp.asarray(cases.is_seeded)
        mask &= cases.by_plane(seeded | _stands_out(grey, mask, fan & ~mask, cases))
        return fill_holes(mask).astype("uint8") * 255, np.arange(len(cases))


def _stands_out(grey: Array, inside: Array, outside: Array, cases: Cases) -> Array:
    """Thresholds and contours split any picture in two, even plain speckle."""
    xp = cases.backend.xp
    counts = xp.stack([cases.sum(plane_histograms(grey, part)) for part in (inside, outside)])
    areas = counts.sum(axis=2)
    means = (counts * xp.arange(256)).sum(axis=2) / xp.maximum(areas, 1)
    darker, brighter = means.min(axis=0), means.max(axis=0)
    return (areas.min(axis=0) > 0) & (brighter - darker > _LEAST_CONTRAST * brighter)
