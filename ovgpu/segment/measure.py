"""What a sonographer would measure of a lesion."""

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import Array, backend_of, to_host
from ovgpu.kernels.cells import summarise_cells
from ovgpu.scan import Kind, Spacing

_DIAMETERS = ("diameter_1_mm", "diameter_2_mm", "diameter_3_mm")
MEASUREMENTS = ("area_mm2", "volume_ml", *_DIAMETERS, "fluid_share", "echogenic_share")

_FLUID, _ECHOGENIC = 0.35, 1.2
"""Limits of a patch's mean grey value, as multiples of the surrounding tissue's median."""
_PATCH = 4
"""Side of the patches over which speckle is averaged, in pixels."""


def measure(
    pixels: Array, mask: Array, clean: Array, *, kind: Kind, spacing_mm: Spacing
) -> dict[str, float | None]:
    """The values named in `MEASUREMENTS`; None where the scan cannot give one.

    The area is that of the largest section. An image, or a cine's largest frame, has two
    diameters and no volume. Shares compare the lesion's ``clean`` pixels with those around it.
    """
    result: dict[str, float | None] = dict.fromkeys(MEASUREMENTS)
    areas = to_host(mask.view(np.uint8).sum(axis=2, dtype=np.uint32).sum(axis=1))
    if not areas.any():
        return result
    result["fluid_share"], result["echogenic_share"] = _shares(pixels, mask, clean)
    plane_mm, row_mm, column_mm = spacing_mm
    if row_mm is None or column_mm is None:
        return result
    result["area_mm2"] = int(areas.max()) * row_mm * column_mm
    if kind != "volume":
        largest = int(areas.argmax())
        points = _row_ends(mask[largest : largest + 1])[:, 1:]
        result.update(zip(_DIAMETERS, _calipers(points, (row_mm, column_mm)), strict=False))
    elif plane_mm is not None:
        result["volume_ml"] = int(areas.sum()) * plane_mm * row_mm * column_mm / 1000
        diameters = _calipers(_row_ends(mask), (plane_mm, row_mm, column_mm))
        result.update(zip(_DIAMETERS, diameters, strict=True))
    return result


def _shares(pixels: Array, mask: Array, clean: Array) -> tuple[float | None, float | None]:
    inside, around = (_histogram(pixels, part) for part in (mask & clean, ~mask & clean))
    if not (inside.any() and around[1:].any()):
        return None, None
    tissue = np.searchsorted(around[1:].cumsum(), around[1:].sum() / 2) + 1
    grey = np.arange(256)
    fluid, echogenic = inside[grey < _FLUID * tissue], inside[grey > _ECHOGENIC * tissue]
    return float(fluid.sum() / inside.sum()), float(echogenic.sum() / inside.sum())


def _histogram(pixels: Array, part: Array) -> NDArray[np.float64]:
    """How much of ``part`` lies in patches of each mean grey value."""
    _, rows, columns = pixels.shape
    cells = summarise_cells(pixels, part, (-(-rows // _PATCH), -(-columns // _PATCH)))
    return to_host(backend_of(pixels).xp.bincount(cells.mean.ravel(), cells.share.ravel(), 256))


def _row_ends(mask: Array) -> NDArray[np.int64]:
    """The first and last voxel of every row: no other can touch a caliper's jaw."""
    planes, rows = np.nonzero(to_host(mask.any(axis=2)))
    first = to_host(mask.argmax(axis=2))[planes, rows]
    last = mask.shape[2] - 1 - to_host(mask[:, :, ::-1].argmax(axis=2))[planes, rows]
    return np.concatenate([np.stack([planes, rows, end], axis=1) for end in (first, last)])


def _calipers(voxels: NDArray[np.int64], spacing_mm: tuple[float, ...]) -> list[float]:
    """The longest diameter, the longest at right angles to it, and so on.

    The jaws touch the middles of the voxels' faces, as on IBSI's surface mesh.
    """
    points = (voxels * spacing_mm).T
    free = np.eye(len(spacing_mm))
    diameters = []
    while len(free):
        direction = _widest(free @ points)
        along = direction @ free
        diameters.append(float(np.ptp(along @ points) + np.abs(along * spacing_mm).max()))
        free = np.linalg.svd(direction[None])[2][1:] @ free
    return sorted(diameters, reverse=True)


def _widest(points: NDArray[np.float64]) -> NDArray[np.float64]:
    """The unit vector between the two farthest of the points, which are columns."""
    directions = np.random.default_rng(0).normal(size=(96, len(points)))
    # Each direction turns to the chord between its extreme points, which can only lengthen it.
    for survivors in (24, 8, 4, 1):
        heights = directions @ points
        chords = (points[:, heights.argmax(axis=1)] - points[:, heights.argmin(axis=1)]).T
        directions = chords[np.argsort(-np.linalg.norm(chords, axis=1), kind="stable")[:survivors]]
    length = np.linalg.norm(directions[0])
    return directions[0] / length if length > 1e-9 else np.eye(len(points))[0]
