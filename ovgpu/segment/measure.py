"""What a sonographer would measure of a lesion."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import Array, backend_of
from ovgpu.kernels.cells import summarise_cells
from ovgpu.kernels.tallies import plane_extents, plane_histograms
from ovgpu.scan import Spacing

_DIAMETERS = ("diameter_1_mm", "diameter_2_mm", "diameter_3_mm")
_SIZES = ("area_mm2", "volume_ml", *_DIAMETERS)
SHARES = ("fluid_share", "echogenic_share")
MEASUREMENTS = (*_SIZES, *SHARES)

_FLUID, _ECHOGENIC = 0.35, 1.2
"""Limits of a patch's mean grey value, as multiples of the surrounding tissue's median."""
_PATCH = 4
"""Side of the patches over which speckle is averaged, in pixels."""


def echo_histograms(
    pixels: Array, mask: Array, clean: Array, *, windows: NDArray[np.int64]
) -> Array:
    """``(plane, 2, 256)``: how much of the lesion, and of the tissue around it, lies in patches of
    each mean grey value. ``windows`` is a host array ``(plane, 4)``: top, left, height and width.
    """
    xp = backend_of(pixels).xp
    grids = -(-windows[:, 2:] // _PATCH)
    rows, columns = grids.max(axis=0).tolist()
    corners, sizes, cells = xp.asarray(np.stack([windows[:, :2], windows[:, 2:], grids]))
    histograms = []
    for part in (mask & clean, ~mask & clean):
        patches = summarise_cells(
            pixels, part, (rows, columns), sizes, corners=corners, cells=cells
        )
        histograms.append(plane_histograms(patches.mean, patches.share))
    return xp.stack(histograms, axis=1)


def echo_shares(histograms: Array) -> Array:
    """`SHARES` ``(case, 2)`` from each case's sum of `echo_histograms`; NaN without echoes."""
    xp = backend_of(histograms).xp
    inside, around = histograms[:, 0], histograms[:, 1, 1:].cumsum(axis=1)
    median = (around < around[:, -1:] / 2).sum(axis=1, keepdims=True) + 1
    grey, total = xp.arange(256), inside.sum(axis=1)
    total = xp.where((total > 0) & (around[:, -1] > 0), total, np.nan)
    kinds = grey < _FLUID * median, grey > _ECHOGENIC * median
    return xp.stack([(inside * kind).sum(axis=1) / total for kind in kinds], axis=1)


def lesion_size(
    mask: NDArray[np.bool_], *, solid: bool, spacing_mm: Spacing
) -> dict[str, float | None]:
    """Area, volume and diameters of a host mask; None where the scan cannot give one.

    The area is that of the largest section. Unless the mask is a ``solid`` in a volume, that
    section gives two diameters, and there is no volume.
    """
    result: dict[str, float | None] = dict.fromkeys(_SIZES)
    plane_mm, row_mm, column_mm = spacing_mm
    areas = plane_extents(mask).area
    if row_mm is None or column_mm is None or not areas.any():
        return result
    result["area_mm2"] = int(areas.max()) * row_mm * column_mm
    if not solid:
        points = _row_ends(mask[areas.argmax()])
        result.update(zip(_DIAMETERS, _calipers(points, (row_mm, column_mm)), strict=False))
    elif plane_mm is not None:
        result["volume_ml"] = int(areas.sum()) * plane_mm * row_mm * column_mm / 1000
        diameters = _calipers(_row_ends(mask), (plane_mm, row_mm, column_mm))
        result.update(zip(_DIAMETERS, diameters, strict=True))
    return result


def _row_ends(mask: NDArray[np.bool_]) -> NDArray[np.int64]:
    """The first and last voxel of every row: no other can touch a caliper's jaw."""
    rows = plane_extents(mask.reshape(-1, 1, mask.shape[-1]))
    drawn = np.flatnonzero(rows.area)
    places = np.unravel_index(drawn, mask.shape[:-1])
    ends = rows.left[drawn], rows.right[drawn] - 1
    return np.concatenate([np.stack([*places, end], axis=1) for end in ends])


def _calipers(voxels: NDArray[np.int64], spacing_mm: tuple[float, ...]) -> list[float]:
    """The longest diameter, the longest at right angles to it, and so on.

    The jaws touch the middles of the voxels' faces, as on IBSI's surface mesh.
    """
    points = (voxels * spacing_mm).T
    free = np.eye(len(spacing_mm))
    diameters = []
    while True:
        direction = _widest(free @ points) if len(free) > 1 else np.ones(1)
        along = direction @ free
        diameters.append(float(np.ptp(along @ points) + np.abs(along * spacing_mm).max()))
        if len(free) == 1:
            return sorted(diameters, reverse=True)
        free = np.linalg.svd(direction[None])[2][1:] @ free


@cache
def _first_directions(dimensions: int) -> NDArray[np.float64]:
    return np.random.default_rng(0).normal(size=(96, dimensions))


def _widest(points: NDArray[np.float64]) -> NDArray[np.float64]:
    """The unit vector between the two farthest of the points, which are columns."""
    directions = _first_directions(len(points))
    # Each direction turns to the chord between its extreme points, which can only lengthen it.
    for survivors in (24, 8, 4, 1):
        heights = directions @ points
        chords = (points[:, heights.argmax(axis=1)] - points[:, heights.argmin(axis=1)]).T
        directions = chords[(-np.sqrt((chords * chords).sum(1))).argsort(kind="stable")[:survivors]]
    length = np.linalg.norm(directions[0])
    return directions[0] / length if length > 1e-9 else np.eye(len(points))[0]
