"""Choose or grow the one object that is each case's lesion."""

from collections.abc import Mapping

import numpy as np

from ovgpu.backend import Array, backend_of
from ovgpu.kernels.contour import evolve_contour
from ovgpu.kernels.tallies import object_extents
from ovgpu.preprocess.shapes import label_cases
from ovgpu.segment.base import Cases, Point


def main_object(mask: Array, cases: Cases, *, seeds: Mapping[int, Point] = {}) -> Array:
    """Each case's 3D object that holds its seed or, with none, is largest.

    Of objects of one size, the first wins.
    """
    xp = cases.backend.xp
    labels, count = label_cases(mask, cases)
    objects, plane = object_extents(labels, count)
    mass, case = objects.area.astype(np.float64), cases.of_row[plane]
    heaviest = xp.zeros(len(cases))
    xp.maximum.at(heaviest, case, mass)
    nothing = np.int32(count + 1)
    numbers = xp.arange(count + 1, dtype=np.int32)
    chosen = xp.full(len(cases), nothing, np.int32)
    xp.minimum.at(chosen, case, xp.where((mass == heaviest[case]) & (mass > 0), numbers, nothing))
    if seeds:
        held = labels_at(labels, cases, seeds)
        chosen[xp.asarray(np.array([*seeds]))] = xp.where(held > 0, held, nothing)
    return labels == cases.by_plane(chosen)


def labels_at(labels: Array, cases: Cases, seeds: Mapping[int, Point]) -> Array:
    """The label under each of the cases' seeds."""
    cells = [(cases.edges[case] + plane, *place) for case, (plane, *place) in seeds.items()]
    return labels[*cases.backend.xp.asarray(np.array(cells).T)]


def grow_from_seed(grey: Array, within: Array, seed: Point) -> Array:
    """What an active contour makes of a small square around the seed, in one case's planes."""
    planes, side, _ = grey.shape
    plane, row, column = seed
    mask = backend_of(grey).xp.zeros(grey.shape, bool)
    mask[
        max(plane - 1, 0) : plane + 2, max(row - 2, 0) : row + 3, max(column - 2, 0) : column + 3
    ] = True
    mask = evolve_contour(grey, mask, within, side // 2)
    if planes > 1:
        # Seen from the side, the contour runs from plane to plane and stops where the lesion does.
        sideways = (stack.swapaxes(0, 1) for stack in (grey, mask, within))
        mask = evolve_contour(*sideways, planes // 2).swapaxes(0, 1)  # type: ignore[call-arg]
        mask = evolve_contour(grey, mask, within, side // 8)
    return mask


def regrow(
    mask: Array, grey: Array, within: Array, cases: Cases, seeds: Mapping[int, Point]
) -> None:
    """Replace the planes of ``mask`` by `grow_from_seed`, in each case that ``seeds`` lists."""
    for case, seed in seeds.items():
        own = cases.rows(case)
        mask[own] = grow_from_seed(grey[own], within[own], seed)
