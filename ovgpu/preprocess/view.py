"""Tell the echoes from everything else on the scanner's screen."""

from typing import NamedTuple

from ovgpu.backend import Array, Backend, backend_of
from ovgpu.kernels.cells import summarise_cells
from ovgpu.kernels.fan import erase_marks, wrap_echoes
from ovgpu.preprocess.shapes import dilate, erode, label_planes
from ovgpu.scan import Scan

_CELLS = 64
_BLACK = 1
"""The brightest grey value that counts as no echo."""
_LIT, _SPECKLED = 200, 128
"""255ths of a cell of tissue that are lit, and of those that are speckled. Letters leave more
black between their strokes, and banners more of one colour."""
_JUMP = 96
_LEAST_BODY = 24
"""Tissue apart from the rest counts if it is at most this many times smaller."""
_MOST_MARKED = 0.12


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
    solid = erode(cells.share >= _LIT)
    core = solid & erode(cells.mean >= _SPECKLED)
    # A drawn or heavily smoothed picture has no speckle. Beside speckle, a smooth area counts only
    # if it is too large for a banner.
    speckled = _count(core)
    smooth = 4 * speckled + (speckled > 0) * (shape[0] * shape[1] // 5) < _count(solid)
    echo |= _in_planes(lit, smooth)
    fan = wrap_echoes(echo, dilate(_main_bodies(xp.where(smooth, solid, core)), 2))
    clean = fan.copy()
    erase_marks(pixels, clean)
    # Marks are sparse. Where strokes are everywhere, they are sharp, bright speckle.
    clean |= _in_planes(fan, _count(clean) < (1 - _MOST_MARKED) * _count(fan))
    if valid is not None:
        clean &= valid
        fan &= valid | lit  # colour covers echoes; beyond a sweep there are none
    return View(fan, clean)


def view_of(scan: Scan, planes: Array | slice, backend: Backend) -> tuple[Array, View]:
    """Some planes of a scan on a device, and their field of view."""
    pixels = backend.xp.asarray(scan.pixels[planes])
    valid = None if scan.valid is None else backend.xp.asarray(scan.valid[planes])
    return pixels, field_of_view(pixels, valid)


def _in_planes(stack: Array, chosen: Array) -> Array:
    """``stack & chosen``, which NumPy broadcasts ten times as fast over bytes."""
    return (stack.view("uint8") & chosen.view("uint8")).view(bool)


def _count(stack: Array) -> Array:
    return stack.view("uint8").sum(axis=(1, 2), keepdims=True, dtype="uint32")


def _speckled(pixels: Array) -> Array:
    """True where the grey value drifts along a row. In what is drawn, it stays or it jumps."""
    xp = backend_of(pixels).xp
    left, right = pixels[:, :, :-2], pixels[:, :, 2:]
    step = xp.maximum(left, right)
    step -= xp.minimum(left, right)
    step -= xp.uint8(1)  # no change wraps round to the largest
    drifts = step < _JUMP
    speckled = xp.zeros(pixels.shape, bool)
    speckled[:, :, 2:] = drifts
    speckled[:, :, :-2] |= drifts
    return speckled


def _main_bodies(core: Array) -> Array:
    """Each plane's largest object, and others of like size: a cyst may cut the tissue in two.

    A strip along the top or bottom that reaches towards a corner is a banner.
    """
    xp = backend_of(core).xp
    _, rows, columns = core.shape
    labels, count = label_planes(core)

    def cells(part: Array) -> Array:
        return xp.bincount(part.ravel(), minlength=count + 1)

    sizes = cells(labels)
    inland = cells(labels[:, rows // 6 : rows - rows // 6]) > 0
    central = cells(labels[:, :, columns // 5 : columns - columns // 5]) == sizes
    sizes = (sizes * (inland | central)).astype(xp.int32).take(labels) * core
    return _LEAST_BODY * sizes > sizes.max(axis=(1, 2), keepdims=True)
