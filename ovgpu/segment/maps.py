"""The feature maps that the cascade's trees split on: filters of the image and of earlier stages.

A model names maps by their place in `NAMES`, so any change here changes the model format.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import Array, backend_of
from ovgpu.backend.transfer import constant
from ovgpu.kernels.cascade import MAXIMUM, MEAN, MINIMUM, REACH, apply_windows, steps
from ovgpu.kernels.cells import cell_centres, summarise_cells
from ovgpu.preprocess.shapes import halve
from ovgpu.preprocess.view import View

FINE, COARSE = 64, 32
GREY, SPREAD, FAN = range(3)

Window = tuple[int, list[tuple[str, int, int]]]
"""An operation, and the nine values that it combines: map, row and column."""
_COMPASS = ((-1, 0), (1, 0), (0, -1), (0, 1), (-1, -1), (1, 1), (-1, 1), (1, -1))


def _box(source: str, gap: int, operation: int = MEAN) -> Window:
    return operation, [(source, i * gap, j * gap) for i, j in ((0, 0), *_COMPASS)]


def _rays(name: str, source: str, operation: int, gap: int, count: int = 8) -> dict[str, Window]:
    """The operation along a ray of nine cells, ``gap`` apart, in each of ``count`` directions."""
    return {
        f"{name} {n}": (operation, [(source, i * k * gap, j * k * gap) for k in range(9)])
        for n, (i, j) in enumerate(_COMPASS[:count])
    }


def _around(name: str, operation: int) -> Window:
    """The operation over the eight rays of ``name``."""
    return operation, [(f"{name} {n % 8}", 0, 0) for n in range(9)]


# The first word of a name is its family: maps of one family are compared with each other.
_IMAGE = ("tone", "grey", "grain", "fan", "depth", "aside", "level", "bend down", "bend across")
_IMAGE_WINDOWS = {
    "tone 3": _box("tone", 1),
    "tone 7": _box("tone 3", 2),
    "tone 15": _box("tone 7", 4),
    "tone high": _box("tone", 1, MAXIMUM),
    "tone low": _box("tone", 1, MINIMUM),
    **_rays("tone wall", "tone 3", MAXIMUM, 1),
    "tone walled": _around("tone wall", MEAN),
    "tone leak": _around("tone wall", MINIMUM),
    **_rays("tone beam", "tone 3", MEAN, 2, 4),
    **_rays("tone line", "tone", MEAN, 1, 4),
    "grey 3": _box("grey", 1),
    "grey 7": _box("grey 3", 2),
    "grain 3": _box("grain", 1),
    "grain 7": _box("grain 3", 2),
    "grain low": _box("grain 3", 1, MINIMUM),
    "bend down 3": _box("bend down", 1),
    "bend across 3": _box("bend across", 1),
    "fan 3": _box("fan", 2),
    "fan 7": _box("fan 3", 4),
}
_EDGE_WINDOWS = {
    "edge 3": _box("edge", 1),
    "edge 7": _box("edge 3", 2),
    **_rays("edge ray", "edge", MAXIMUM, 1),
    "edge ring": _around("edge ray", MEAN),
    "edge gap": _around("edge ray", MINIMUM),
    **_rays("edge far", "edge 3", MAXIMUM, 2, 4),
}
_CONTEXT = ("belief", "share", "radius", "tone lesion", "unlike", "size", "peak")
_CONTEXT_WINDOWS = {
    "belief 3": _box("belief", 1),
    "belief 7": _box("belief 3", 2),
    "belief 15": _box("belief 7", 4),
    "belief near": _box("belief 3", 2, MAXIMUM),
    **_rays("belief ray", "belief 3", MAXIMUM, 2),
    "belief amid": _around("belief ray", MEAN),
    "share 3": _box("share", 1),
    "unlike 3": _box("unlike", 1),
    "gate": (MINIMUM, [("belief 3", 0, 0)] * 8 + [("fan", 0, 0)]),
}
_WINDOWS = {"image": _IMAGE_WINDOWS, "edge": _EDGE_WINDOWS, "belief": _CONTEXT_WINDOWS}
NAMES = (*_IMAGE, *_IMAGE_WINDOWS, "edge", *_EDGE_WINDOWS, *_CONTEXT, *_CONTEXT_WINDOWS, "zero")
BELIEF = NAMES.index("belief")
_REJECTED = 3
"""Probabilities up to this, in 255ths, count as 0. Later stages skip cells amid such."""


def cascade_grids(pixels: Array, view: View) -> Array:
    """`GREY`, `SPREAD` and `FAN` on the fine grid.

    Cells under calipers or colour get the plane's mean, so that the trees cannot learn from them.
    """
    xp = backend_of(pixels).xp
    clean = summarise_cells(pixels, view.clean, (FINE, FINE), view.sizes)
    fan = cell_centres(view.fan, FINE, view.sizes)
    seen = clean.share > 0
    hidden = fan & ~seen
    count = xp.maximum(_total(seen), 1)
    channels = [
        channel + hidden * (_total(channel) // count).astype(xp.uint8)
        for channel in (clean.mean, clean.spread)
    ]
    return xp.stack([*channels, (fan | seen).astype(xp.uint8) * 255], axis=1)


def double(stack: Array) -> Array:
    """Twice as many rows and columns, by linear interpolation."""
    xp = backend_of(stack).xp
    wide = stack.astype(xp.uint16)
    for axis in (2, 1):
        cells = xp.arange(2 * wide.shape[axis])
        far = ((cells + 2 * (cells % 2) - 1) // 2).clip(0, wide.shape[axis] - 1)
        wide = 3 * wide.take(cells // 2, axis) + wide.take(far, axis)
    return ((wide + 8) >> 4).astype(xp.uint8)


class Bank:
    """All maps of some planes on one grid. Sums are integers, so both devices get the same."""

    def __init__(self, grids: Array, side: int) -> None:
        xp = self._xp = backend_of(grids).xp
        self.side = side
        self.maps = xp.zeros((len(grids), len(NAMES), side + REACH, side + REACH), xp.uint8)
        self.gate = NAMES.index("fan")
        """The map that is 0 where the next stage need not look."""
        bends = _bends(grids[:, GREY])
        if side == COARSE:
            grids, bends = halve(grids), halve(bends)
        grey, spread, fan = grids[:, GREY], grids[:, SPREAD], grids[:, FAN]
        inside = fan > 0
        area = xp.maximum(_total(inside), 1)
        level = (_total(grey) / area).astype(xp.float32) + 1
        value = grey.astype(xp.float32)
        # Tone is grey / (grey + the fan's mean): free of the gain, and finest among dark values.
        self._tone = (255 * value / (value + level)).astype(xp.uint8)
        self._put("tone", self._tone)
        self._put("grey", grey)
        contrast = 96 / (value + level)
        for name, rough in (("grain", spread), ("bend down", bends[0]), ("bend across", bends[1])):
            self._put(name, xp.minimum(rough * contrast, 255))
        self._put("fan", fan)
        self._put("level", xp.minimum(level, 255))
        for name, axis, seen in (
            ("depth", 1, inside.any(axis=2)),
            ("aside", 2, inside.any(axis=1)),
        ):
            passed = seen.cumsum(axis=1)
            part = xp.expand_dims((passed - seen / 2) / xp.maximum(passed[:, -1:], 1), 3 - axis)
            self._put(name, 255 * (part if axis == 1 else abs(2 * part - 1)))
        apply_windows(self.maps, constant(_windows(side, "image"), grids))

    def __getitem__(self, name: str) -> Array:
        return self.maps[:, NAMES.index(name), REACH:, REACH:]

    def _put(self, name: str, values: Array) -> None:
        self[name][...] = values.astype("uint8", copy=False)

    def read_edges(self, edges: Array) -> None:
        """Add the maps of an earlier stage's uint8 probabilities that a cell is on the outline."""
        self._put("edge", edges)
        apply_windows(self.maps, constant(_windows(self.side, "edge"), edges))

    def read_belief(self, belief: Array) -> None:
        """Add the maps of an earlier stage's probabilities of a lesion (auto-context).

        `radius` is a cell's distance from their centroid, in 64ths of a standard deviation.
        """
        xp = self._xp
        belief = belief * (belief > _REJECTED)
        peak = belief.max(axis=(1, 2), keepdims=True)
        share = (belief * (255 / xp.maximum(peak, 1).astype(xp.float32))).astype(xp.uint8)
        core = (share.astype(xp.uint16) * share) >> 8
        mass = xp.maximum(_total(core), 1)
        tone = (_total(core * self._tone) // mass).astype(xp.uint8)
        distances = []
        cells = xp.arange(self.side)
        for axis in (2, 1):
            profile = core.sum(axis=axis, dtype=xp.uint16)
            first, second = ((profile * cells**k).sum(axis=1, keepdims=True) for k in (1, 2))
            centre = first / mass[:, 0]
            variance = second / mass[:, 0] - centre * centre + 0.25
            scaled = (cells - centre) * (cells - centre) * (64 * 64 / variance)
            distances.append(xp.expand_dims(scaled.astype(xp.float32), axis))
        self._put("belief", belief)
        self._put("share", share)
        self._put("radius", xp.minimum(xp.sqrt(distances[0] + distances[1]), 255))
        self._put("tone lesion", tone)
        self._put("unlike", xp.maximum(self._tone, tone) - xp.minimum(self._tone, tone))
        self._put("size", xp.sqrt(mass * (255 / self.side**2)))
        self._put("peak", peak)
        apply_windows(self.maps, constant(_windows(self.side, "belief"), belief))
        self.gate = NAMES.index("gate")


def _bends(grey: Array) -> Array:
    """Four times the second differences down and across: layered tissue has only the first."""
    xp = backend_of(grey).xp
    wide = 4 * grey.astype(xp.int16)
    bends = xp.zeros((2, *grey.shape), xp.uint8)
    down = 2 * wide[:, 1:-1] - wide[:, 2:] - wide[:, :-2]
    across = 2 * wide[:, :, 1:-1] - wide[:, :, 2:] - wide[:, :, :-2]
    bends[0, :, 1:-1] = xp.minimum(abs(down), 255).astype(xp.uint8)
    bends[1, :, :, 1:-1] = xp.minimum(abs(across), 255).astype(xp.uint8)
    return bends


def _total(stack: Array) -> Array:
    return stack.sum(axis=(1, 2), keepdims=True, dtype="int32")


@cache
def _windows(side: int, source: str) -> NDArray[np.int32]:
    rows = []
    for name, (operation, taps) in _WINDOWS[source].items():
        places = np.array([(NAMES.index(tap), row, column) for tap, row, column in taps])
        rows.append([NAMES.index(name), operation, *steps(places, side)])
    return np.array(rows, np.int32)
