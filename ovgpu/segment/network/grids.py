"""What a network is shown of a plane."""

from ovgpu.backend import Array, backend_of
from ovgpu.kernels.cells import cell_centres, summarise_cells
from ovgpu.preprocess.view import View

SIDE = 128
"""Rows and columns of the built-in network's input."""
GREY, FAN = range(2)
_PATCH = 4
"""Side of the squares of cells whose mean stands in for a hidden one."""


def network_grids(pixels: Array, view: View, side: int) -> Array:
    """`GREY` and `FAN`. Calipers, text and colour are painted over, so that they leave no hole."""
    xp = backend_of(pixels).xp
    cells = summarise_cells(pixels, view.clean, (side, side), view.sizes)
    seen = cells.share > 0
    fan = cell_centres(view.fan, side, view.sizes) | seen
    near = summarise_cells(cells.mean, seen, (side // _PATCH,) * 2)
    whole = summarise_cells(near.mean, near.share > 0, (1, 1))
    paint = xp.where(near.share > 0, near.mean, whole.mean)
    patches = xp.arange(side) * (side // _PATCH) // side
    grey = cells.mean + (fan & ~seen) * paint.take(patches, axis=2).take(patches, axis=1)
    return xp.stack([grey, fan.astype(xp.uint8) * 255], axis=1)
