"""What the Viola-Jones paper's segmenter shares with its Otsu baselines."""

from ovgpu.backend import Array, backend_of
from ovgpu.kernels.cells import summarise_cells
from ovgpu.kernels.contour import evolve_contour
from ovgpu.preprocess.shapes import dilate, erode, fill_holes
from ovgpu.preprocess.view import View
from ovgpu.preprocess.wiener import wiener
from ovgpu.scan import Kind
from ovgpu.segment.base import Point, Segmenter
from ovgpu.segment.objects import grow_from_seed, main_object, seed_on_grid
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
    cells = summarise_cells(wiener(pixels, settings.wiener), view.fan, shape)
    return backend_of(pixels).xp.stack([cells.mean, cells.share], axis=1)


class WaveletSegmenter(Segmenter):
    """Filter, classify each pixel, remove stray objects, and run the active contour."""

    def __init__(self, settings: OtsuSettings | ViolaJonesSettings) -> None:
        self.settings = settings

    def to_grid(self, pixels: Array, view: View) -> Array:
        return wavelet_grids(pixels, view, self.settings)

    def join(
        self,
        evidence: Array,
        grids: Array,
        *,
        kind: Kind,
        shape: tuple[int, ...],
        seed: Point | None,
    ) -> Array:
        grey, fan = grids[:, GREY], grids[:, FAN] > 127
        iterations = self.settings.contour_iterations
        cell = None if seed is None else seed_on_grid(seed, shape, self.settings.grid)
        if cell is not None and iterations:
            mask = grow_from_seed(grey, fan, cell)
        else:
            mask = main_object(dilate(erode(evidence > 127)), seed=cell)
            if iterations:
                mask = main_object(evolve_contour(grey, mask, fan, iterations))
        if seed is None and not _stands_out(grey, mask, fan & ~mask):
            mask = backend_of(mask).xp.zeros_like(mask)
        return fill_holes(mask).astype("uint8") * 255


def _stands_out(grey: Array, inside: Array, outside: Array) -> bool:
    """Thresholds and contours split any picture in two, even plain speckle."""
    if not (inside.any() and outside.any()):
        return False
    darker, brighter = sorted(float(grey[part].mean()) for part in (inside, outside))
    return brighter - darker > _LEAST_CONTRAST * brighter
