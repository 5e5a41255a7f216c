"""Tell the echoes from everything else on the scanner's screen."""

from typing import NamedTuple

from ovgpu.backend import Array, backend_of
from ovgpu.kernels.cells import summarise_cells
from ovgpu.kernels.fan import erase_marks, wrap_echoes
from ovgpu.preprocess.shapes import dilate, erode, label_planes

_CELLS = 64
_BLACK = 1
"""The brightest grey value that counts as no echo."""
_LIT, _SPECKLED = 200, 128
"""255ths of a cell of tissue that are lit, and of those that are speckled. Letters leave more
black between their strokes, and banners more of one colour."""


class View(NamedTuple):
    """Bool stacks with the scan's shape."""

    fan: Array
    """The imaged sector, anechoic fluid included; not the frame, menus or banner."""
    clean: Array
    """The fan less calipers, text and colour."""


def field_of_view(pixels: Array, valid: Array | None = None) -> View:
    """Find the fan in each plane of a uint8 stack. ``valid`` is `Scan.valid`, on the same device.

    Tissue is where broad areas are both lit and speckled. The fan is the tissue's convex hull, so
    that fluid stays inside however black it is. A plane with no tissue has an empty fan.
    """
    xp = backend_of(pixels).xp
    shape = (min(_CELLS, -(-pixels.shape[1] // 4)), min(_CELLS, -(-pixels.shape[2] // 4)))
    lit = pixels > _BLACK
    echo = _speckled(pixels) & lit
    cells = summarise_cells(echo.view(xp.uint8) * xp.uint8(255), lit, shape)
    solid = cells.share >= _LIT
    core = erode(solid & (cells.mean >= _SPECKLED))
    # A drawn or heavily smoothed picture has no speckle. It counts if it is too large for a banner.
    smooth = 4 * core.sum(axis=(1, 2)) < erode(solid).sum(axis=(1, 2)) - shape[0] * shape[1] // 5
    smooth = smooth[:, None, None]
    core = xp.where(smooth, erode(solid), core)
    echo |= lit & smooth
    fan = wrap_echoes(echo, dilate(_main_bodies(core), 2))
    clean = fan.copy()
    if valid is not None:
        clean &= valid
        fan &= valid | lit  # colour covers echoes; beyond a sweep there are none
    erase_marks(pixels, clean)
    return View(fan, clean)


def _speckled(pixels: Array) -> Array:
    """False in level runs of one grey value, which is how frames and grey bars are drawn."""
    differs = pixels[:, :, 2:] != pixels[:, :, :-2]
    speckled = backend_of(pixels).xp.zeros(pixels.shape, bool)
    speckled[:, :, 2:] = differs
    speckled[:, :, :-2] |= differs
    return speckled


def _main_bodies(core: Array) -> Array:
    """Each plane's largest object, and others of like size: a cyst may cut the tissue in two."""
    xp = backend_of(core).xp
    labels, count = label_planes(core)
    sizes = xp.bincount(labels.ravel(), minlength=count + 1).astype(xp.int32)[labels] * core
    return core & (12 * sizes >= sizes.max(axis=(1, 2), keepdims=True))
