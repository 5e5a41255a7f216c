"""From each plane's probabilities to one lesion, or none."""

import numpy as np

from ovgpu.backend import Array, backend_of, to_host
from ovgpu.preprocess.shapes import dilate, erode, fill_holes
from ovgpu.scan import Kind
from ovgpu.segment.base import Point
from ovgpu.segment.objects import grow_from_seed, main_object, seed_on_grid

_LEAST_LEVEL = 40
_CHANCES = 6
"""Many planes give chance many tries, so up to this many divide the doubt that is allowed."""
_LEEWAY = 3
"""New lesions raise more doubt than those that the segmenter was trained on."""
_STEADY_PLANES = 0.03
"""In a volume, a lesion's core lasts for this share of the planes to each side."""


def join_beliefs(
    evidence: Array,
    grey: Array,
    fan: Array,
    *,
    kind: Kind,
    shape: tuple[int, ...],
    seed: Point | None,
    presence: float,
    usual_doubt: float,
) -> Array:
    """`Segmenter.join` for uint8 probabilities on a square grid, as ``grey`` and ``fan`` are.

    ``usual_doubt`` is what the segmenter has of the true lesions that it finds hard.
    """
    xp = backend_of(evidence).xp
    belief = _mean_of_three(evidence)
    # The less sure the map, the lower the level that gives the best expected overlap.
    mass = belief.sum(dtype=xp.int64)
    sureness = (belief.astype(xp.uint16) * belief).sum(dtype=xp.int64) // xp.maximum(mass, 1)
    level = int((sureness * 6 // 10).clip(_LEAST_LEVEL, 127))
    cell = None if seed is None else seed_on_grid(seed, shape, belief.shape[1])
    lesion = main_object(belief > level, weight=belief, seed=cell)
    if cell is None:
        reach = round(_STEADY_PLANES * len(belief)) if kind == "volume" else 0
        cores = core_beliefs(belief * lesion)
        doubt = 1 - np.convolve(cores, np.ones(2 * reach + 1)).max() / (2 * reach + 1)
        # Asking for more than the segmenter gives to true lesions would lose them.
        allowed = max((1 - presence) / min(len(belief), _CHANCES), _LEEWAY * usual_doubt)
        if doubt > min(allowed, 1 - presence):
            return xp.zeros_like(belief)
    elif not lesion[cell]:  # the user sees a lesion that the trees do not
        grown = grow_from_seed(grey, fan, cell)
        return fill_holes(grown).astype(xp.uint8) * 255
    lesion = fill_holes(lesion)
    if kind == "volume" and cell is None:
        lesion = _without_tails(lesion)
    # The slope across the outline is kept, for `to_scan` to place it within a cell.
    raised = xp.minimum(belief, 128 + level) + (127 - level)
    return xp.where(lesion, xp.maximum(raised, 128), xp.minimum(raised, 127) * dilate(lesion))


def core_beliefs(belief: Array) -> Array:
    """The highest probability that a 3 x 3 block of each plane reaches, on the host."""
    return to_host(erode(belief).max(axis=(1, 2))) / 255


def _without_tails(lesion: Array) -> Array:
    """Cut off what is thin and leads away from the lesion's body, as a vessel beside it does."""
    radius = round(int(lesion.sum(axis=(1, 2)).max()) ** 0.5 / 7)
    body = main_object(erode(lesion, radius)).any(axis=0, keepdims=True)
    return main_object(lesion & dilate(body, 2 * radius)) if body.any() else lesion


def _mean_of_three(stack: Array) -> Array:
    """Of each uint8 plane and its two neighbours, with the end planes repeated."""
    xp = backend_of(stack).xp
    padded = xp.concatenate([stack[:1], stack, stack[-1:]]).astype(xp.uint16)
    return ((padded[:-2] + padded[1:-1] + padded[2:] + 1) // 3).astype(xp.uint8)
