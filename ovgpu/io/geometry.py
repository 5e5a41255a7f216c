"""Scale and position: what a header's numbers can be trusted for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ovgpu.errors import OvgpuError
from ovgpu.scan import Placement, Spacing

UNKNOWN: Spacing = (None, None, None)
PLAUSIBLE_MM = (0.001, 50.0)
RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
MM_PER_UNIT = {
    **dict.fromkeys(["m", "meter", "metre"], 1000.0),
    **dict.fromkeys(["cm", "centimeter", "centimetre"], 10.0),
    **dict.fromkeys(["mm", "millimeter", "millimetre", "millimeters", "millimetres"], 1.0),
    **dict.fromkeys(["um", "\u00b5m", "\u03bcm", "\\u00b5m", "micron", "microns"], 0.001),
}
_TOLERANCE_VOXELS = 0.05


@dataclass(frozen=True)
class Geometry:
    spacing_mm: Spacing
    placement: Placement
    notes: tuple[str, ...] = ()


def default_affine(spacing_mm: Spacing) -> NDArray[np.float64]:
    """Where viewers put a scan that states no position."""
    return np.diag([*(step or 1.0 for step in spacing_mm[::-1]), 1.0])


def plausible(steps: Sequence[float | None]) -> Spacing:
    """Steps that a scanner could have, without the noise of single precision; else None."""
    low, high = PLAUSIBLE_MM
    plane, row, column = (
        float(f"{step:.7g}") if step is not None and low <= step <= high else None for step in steps
    )
    return plane, row, column


def unplaced(steps: Sequence[float | None] = UNKNOWN, *notes: str) -> Geometry:
    """The geometry of a file that gives a scale at most."""
    spacing = plausible(steps)
    return Geometry(spacing, Placement(default_affine(spacing), stated=False), notes)


def from_affine(affine: NDArray[Any], *, axes: int = 3, stated: bool = True) -> Geometry:
    """The geometry of a format that must hold an affine even when its writer knew none.

    Only the first ``axes`` of (column, row, plane) are lengths.
    """
    if not np.isfinite(affine).all() or not np.linalg.det(affine[:3, :3]):
        return unplaced(UNKNOWN, "the header's geometry is unusable, so the scale is unknown")
    placement = Placement(affine.astype(np.float64), stated)
    steps = np.linalg.norm(affine[:3, :axes], axis=0)
    if is_default(affine, axes):
        note = "a spacing of exactly 1 is taken for the writer's default, so the scale is unknown"
        return Geometry(UNKNOWN, placement, (note,))
    if np.abs(np.linalg.det(affine[:3, :3] / np.linalg.norm(affine[:3, :3], axis=0))) < 0.999:
        return Geometry(UNKNOWN, placement, ("the grid is sheared, so the scale is unknown",))
    spacing = plausible([*[None] * (3 - axes), *steps[::-1]])
    if None in spacing[3 - axes :]:
        return Geometry(spacing, placement, ("an implausible spacing in the header is left out",))
    return Geometry(spacing, placement)


def is_default(affine: NDArray[Any], axes: int = 3) -> bool:
    """Unit steps along the axes from a whole-numbered origin: no geometry was ever set, though the
    array may have been cropped or flipped since."""
    used = affine[:3, [*range(axes), 3]]
    steps = np.abs(used[:, :axes]).sum(axis=0)
    return bool(np.abs(used - np.rint(used)).max() < 1e-6 and np.abs(steps - 1).max() < 1e-6)


def turn(planes: NDArray[Any], orientation: int, *, back: bool = False) -> NDArray[Any]:
    """Turn stored planes upright by an EXIF orientation, or ``back``."""
    if back:
        orientation = {6: 8, 8: 6}.get(orientation, orientation)
    if orientation >= 5:
        planes = planes.swapaxes(1, 2)
    return np.flip(planes, [(), (2,), (1, 2), (1,)][(orientation - 1) % 4])


def onto_grid(
    mask: NDArray[Any], own: Placement, shape: tuple[int, ...], scan: Placement
) -> NDArray[Any]:
    """Flip and permute a mask onto a scan's grid. Never resamples."""
    if own.stated:
        moved = _reorient(mask, own.affine, shape, scan.affine)
        if moved is not None and scan.orientation == 1:
            return moved
    if scan.orientation != own.orientation and own.orientation == 1:
        mask = _upright(mask, shape, scan.orientation)
    if mask.shape != shape:
        sizes = [" x ".join(map(str, size)) for size in (mask.shape, shape)]
        raise OvgpuError(
            f"the mask is {sizes[0]} but its scan is {sizes[1]}. "
            "Export the mask with the scan as its reference, uncropped."
        )
    if own.stated and not _only_indices_count(own.affine, scan):
        raise OvgpuError(
            "the mask lies elsewhere in space than its scan: origin, spacing or direction differ. "
            "Check that they belong together, and save the mask with the scan's geometry."
        )
    return mask


def _reorient(
    mask: NDArray[Any], affine: NDArray[Any], shape: tuple[int, ...], target: NDArray[Any]
) -> NDArray[Any] | None:
    """The mask on the target's grid, if every one of its voxels falls on one of the target's."""
    to_target = np.linalg.solve(target, affine)
    steps, origin = to_target[2::-1, 2::-1], to_target[2::-1, 3]
    spans = steps * (np.array(mask.shape) - 1)
    source = np.abs(steps).argmax(axis=1)
    if sorted(source) != [0, 1, 2] or tuple(np.take(mask.shape, source)) != shape:
        return None
    last, backwards = np.array(shape) - 1, steps[range(3), source] < 0
    expected = np.zeros((3, 3))
    expected[range(3), source] = np.where(backwards, -last, last)
    error = np.abs(origin - last * backwards) + np.abs(spans - expected).sum(axis=1)
    if error.max() > _TOLERANCE_VOXELS:
        return None
    return np.flip(mask.transpose(source), tuple(np.flatnonzero(backwards)))


def _only_indices_count(affine: NDArray[Any], scan: Placement) -> bool:
    """Whether to match by index: the scan states no position, and the mask was not reoriented."""
    signs = np.sign(np.round(affine[:3, :3], 6))
    as_written = any(np.array_equal(signs, axes[:3, :3]) for axes in (np.eye(4), RAS_TO_LPS))
    blank = all(is_default(each) and not each[:3, 3].any() for each in (affine, scan.affine))
    return as_written and (blank or not scan.stated)


def _upright(mask: NDArray[Any], shape: tuple[int, ...], orientation: int) -> NDArray[Any]:
    """Some drawing tools heed a scan's EXIF orientation and some do not; only the size can tell."""
    turned = turn(mask, orientation)
    if turned.shape == mask.shape == shape:
        raise OvgpuError(
            "its scan is turned by an EXIF tag and the mask has none, so it could lie either way. "
            "Save the scan upright as PNG, and check the mask against that."
        )
    return turned if turned.shape == shape else mask
