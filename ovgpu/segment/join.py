"""From each plane's probabilities to one lesion, or none."""

from ovgpu.backend import Array, backend_of
from ovgpu.preprocess.shapes import dilate, erode, fill_holes
from ovgpu.scan import Kind
from ovgpu.segment.base import Point
from ovgpu.segment.objects import grow_from_seed, main_object, seed_on_grid

_LEAST_LEVEL = 40
_CHANCES = 4
"""Many planes give chance many tries, so up to this many divide the doubt that is allowed."""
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
) -> Array:
    """`Segmenter.join` for uint8 probabilities on a square grid, as ``grey`` and ``fan`` are."""
    xp = backend_of(evidence).xp
    belief = evidence if len(evidence) == 1 else _mean_over_planes(evidence, 1)
    # The less sure the map, the lower the level that gives the best expected overlap.
    mass = belief.sum(dtype=xp.int64)
    sureness = (belief.astype(xp.uint16) * belief).sum(dtype=xp.int64) // xp.maximum(mass, 1)
    level = int((sureness * 6 // 10).clip(_LEAST_LEVEL, 127))
    cell = None if seed is None else seed_on_grid(seed, shape, belief.shape[1])
    lesion = main_object(belief > level, weight=belief, seed=cell)
    if cell is None:
        reach = round(_STEADY_PLANES * len(belief)) if kind == "volume" else 0
        doubt = 1 - _mean_over_planes(erode(belief * lesion), reach).max() / 255
        if doubt > (1 - presence) / min(len(belief), _CHANCES):
            return xp.zeros_like(belief)
    elif not lesion[cell]:  # the user sees a lesion that the trees do not
        grown = grow_from_seed(grey, fan, cell)
        return fill_holes(grown).astype(xp.uint8) * 255
    lesion = fill_holes(lesion)
    # The slope across the outline is kept, for `to_scan` to place it within a cell.
    raised = xp.minimum(belief, 128 + level) + (127 - level)
    return xp.where(lesion, xp.maximum(raised, 128), xp.minimum(raised, 127) * dilate(lesion))


def _mean_over_planes(stack: Array, reach: int) -> Array:
    """Of uint8 planes up to ``reach`` away, with the end planes repeated."""
    xp = backend_of(stack).xp
    size = 2 * reach + 1
    sums = xp.pad(stack, ((reach + 1, reach), (0, 0), (0, 0)), mode="edge").cumsum(0, xp.int32)
    return ((sums[size:] - sums[:-size] + reach) // size).astype(xp.uint8)
