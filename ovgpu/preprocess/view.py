"""Tell the echoes from everything else on the scanner's screen."""

from typing import NamedTuple

import numpy as np

from ovgpu.backend import Array, backend_of
from ovgpu.kernels.cells import summarise_cells, whole_planes
from ovgpu.kernels.fan import BLACK, erase_marks, find_speckle, wrap_echoes
from ovgpu.kernels.tallies import object_extents, plane_extents
from ovgpu.preprocess.shapes import dilate, erode_padded, label_planes

_CELLS = 64
_LIT, _SPECKLED = 200, 128
"""255ths of a cell of tissue that are lit, and of those that are speckled. Letters leave more
black between their strokes, and banners more of one colour."""
_LEAST_BODY = 24
"""Tissue apart from the rest counts if it is at most this many times smaller."""
_MOST_MARKED = 0.12


class View(NamedTuple):
    """What a stack's planes show."""

    fan: Array
    """Bool: the imaged sector, anechoic fluid included; not the frame, menus or banner."""
    clean: Array
    """Bool: the fan less calipers, text and colour."""
    sizes: Array
    """Int32 ``(plane, 2)``: each plane's own rows and columns. The rest of the stack is padding."""


def field_of_view(pixels: Array, valid: Array | None = None, sizes: Array | None = None) -> View:
    """Find the fan in each plane of a uint8 stack. ``valid`` is `Scan.valid`, on the same device.

    Tissue is where broad areas are both lit and speckled. The fan is the tissue's convex hull, so
    that fluid stays inside however black it is. A plane with no tissue has an empty fan.
    """
    xp = backend_of(pixels).xp
    sizes = whole_planes(pixels) if sizes is None else sizes
    shape = (min(_CELLS, -(-pixels.shape[1] // 4)), min(_CELLS, -(-pixels.shape[2] // 4)))
    grids = xp.minimum((sizes + 3) // 4, _CELLS)
    lit, echo = pixels > BLACK, find_speckle(pixels, sizes)
    cells = summarise_cells(echo, lit, shape, sizes, cells=grids)
    solid = erode_padded(cells.share >= _LIT, grids)
    core = solid & erode_padded(cells.mean >= _SPECKLED, grids)
    # A drawn or heavily smoothed picture has no speckle. Beside speckle, a smooth area counts only
    # if it is too large for a banner.
    speckled, banner = _area(core), grids.prod(axis=1)[:, None, None] // 5
    smooth = 4 * speckled + (speckled > 0) * banner < _area(solid)
    echo |= _in_planes(lit, smooth).view(np.uint8)
    bodies = _main_bodies(xp.where(smooth, solid, core), grids)
    fan = wrap_echoes(echo, dilate(bodies, 2), sizes, grids)
    clean = fan.copy()
    erase_marks(pixels, sizes, clean)
    # Marks are sparse. Where strokes are everywhere, they are sharp, bright speckle.
    clean |= _in_planes(fan, _area(clean) < (1 - _MOST_MARKED) * _area(fan))
    if valid is not None:
        clean &= valid
        fan &= valid | lit  # colour covers echoes; beyond a sweep there are none
    return View(fan, clean, sizes)


def _in_planes(stack: Array, chosen: Array) -> Array:
    """``stack & chosen``, which NumPy broadcasts ten times as fast over bytes."""
    return (stack.view("uint8") & chosen.view("uint8")).view(bool)


def _area(stack: Array) -> Array:
    return plane_extents(stack).area[:, None, None]


def _main_bodies(core: Array, grids: Array) -> Array:
    """Each plane's largest object, and others of like size: a cyst may cut the tissue in two.

    A strip along the top or bottom that reaches towards a corner is a banner.
    """
    xp = backend_of(core).xp
    labels, count = label_planes(core)
    body, plane = object_extents(labels, count)
    rows, columns = grids.take(plane, axis=0).T
    inland = (body.bottom > rows // 6) & (body.top < rows - rows // 6)
    central = (body.left >= columns // 5) & (body.right <= columns - columns // 5)
    areas = (body.area * (inland | central)).astype(np.int32)
    largest = xp.zeros(len(core), np.int32)
    xp.maximum.at(largest, plane, areas)
    return (_LEAST_BODY * areas > largest[plane]).take(labels)
