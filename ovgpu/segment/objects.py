"""Choose or grow the one object that is the lesion."""

from ovgpu.backend import Array, backend_of
from ovgpu.kernels.contour import evolve_contour
from ovgpu.segment.base import Point


def seed_on_grid(seed: Point, shape: tuple[int, ...], side: int) -> Point:
    """The cell that holds a pixel of a scan."""
    plane, row, column = seed
    return plane, (2 * row + 1) * side // (2 * shape[1]), (2 * column + 1) * side // (2 * shape[2])


def main_object(mask: Array, *, weight: Array | None = None, seed: Point | None = None) -> Array:
    """The 3D object of a bool stack that holds the seed or, with none, weighs most."""
    backend = backend_of(mask)
    labels, count = backend.ndimage.label(mask)
    if seed is not None:
        return mask & (labels == labels[seed])
    if count < 2:
        return mask
    totals = backend.xp.bincount(labels[mask], None if weight is None else weight[mask])
    return labels == totals.argmax()


def grow_from_seed(grey: Array, within: Array, seed: Point) -> Array:
    """The object that an active contour makes of a small square around the seed."""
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
    return main_object(mask)
