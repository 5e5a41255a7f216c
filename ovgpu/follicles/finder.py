"""Find follicles without training: dark, closed, round spaces, in a volume or in sections."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import Array, backend_of, to_host
from ovgpu.follicles.outline import BLUR_MM, outline
from ovgpu.follicles.seeds import dark_spots
from ovgpu.follicles.smoothing import Floats, Level
from ovgpu.follicles.walls import Spots, trace

_DIAMETERS_MM = (1.5, 35.0)
_LONGEST_TO_SHORTEST = 2.6
_LEAST_CONTRAST = 0.25
_LEAST_MERIT = 0.6


def find_follicles(
    pixels: Array, region: Array, spacing_mm: Floats, *, flat: bool, ovary_mm: float | None = None
) -> Array:
    """Label the follicles whose centres lie in ``region``, on the device of ``pixels``.

    With ``flat``, each plane is a section of its own, and the plane spacing must be 1.
    ``ovary_mm`` is the ovary's diameter, if it is known.
    """
    scan = Level(pixels, spacing_mm, flat)
    level = scan.blurred(BLUR_MM, 0.5 * BLUR_MM if flat else 1.2 * BLUR_MM)
    spots = _candidates(level, region, spacing_mm)
    # The ovary itself is dim, round and closed, so a space of its size must be black to count.
    sizes = (0.7 * ovary_mm, 0.9 * ovary_mm) if ovary_mm else (10, 25)
    least = np.interp(spots.diameter, sizes, (_LEAST_CONTRAST, 0.75 if ovary_mm else 0.6))
    spots = spots.take(spots.contrast > least)
    around = _within(region, spots.beyond.reshape(-1, 3) / spacing_mm).reshape(spots.miss.shape)
    if ovary_mm:
        # The ovary's outline closes a follicle, however dark it is beyond.
        spots = replace(spots, outside=np.where(around, spots.outside, 1))
    else:
        # What lies on the rim of the fan is a gap in the picture.
        spots = spots.take(around.mean(1) > 0.85)
    for select in (_apart, _closed, _alike):
        spots = select(spots, flat)
    return outline(scan, spots)


def _candidates(level: Level, region: Array, spacing_mm: Floats) -> Spots:
    centres, radii = dark_spots(level)
    kept = _within(region, centres / spacing_mm)
    centre, frame = centres[kept], radii[kept, None, None] * np.eye(3)[:, int(level.flat) :]
    # Few rays weed out most spots; the rest get more, each round from a better ellipsoid.
    for rays, slack in ((24, 0.6), (48, 0.8), (48, 0.9), (96, 1.0)):
        spots = trace(level, centre, frame, rays)
        spots = spots.take(_plausible(spots, slack) & _within(region, spots.centre / spacing_mm))
        centre, frame = spots.centre, spots.frame
    return spots


def _within(region: Array, places: Floats) -> NDArray[np.bool_]:
    index = np.rint(places).astype(int)
    clipped = np.clip(index, 0, np.array(region.shape) - 1)
    flags = region[tuple(backend_of(region).xp.asarray(axis) for axis in clipped.T)]
    return to_host(flags) & (index == clipped).all(1)


def _merit(spots: Spots) -> Floats:
    """How much a spot looks like a follicle. Speckle and patchy tissue reach about 0.5."""
    clarity = np.clip((spots.wall - spots.inside) / (spots.noise + 1e-3), 0, 16)
    # Speckle makes small spots only, and the tissue around a large one varies more.
    size = np.interp(spots.diameter, (0, 4, 6, 14), (0, 1, 1, 3))
    return spots.contrast * spots.support * np.sqrt(clarity * size / spots.elongation)


def _plausible(spots: Spots, slack: float) -> NDArray[np.bool_]:
    return (
        (spots.diameter > _DIAMETERS_MM[0] * slack)
        & (spots.diameter * slack < _DIAMETERS_MM[1])
        & (spots.elongation * slack < _LONGEST_TO_SHORTEST)
        & (spots.contrast > _LEAST_CONTRAST * slack)
        & (spots.support > 0.55 * slack)
        & (_merit(spots) > _LEAST_MERIT * slack**2)
    )


def _distances(spots: Spots, points: Floats, flat: bool) -> Floats:
    """(spots, points): how far each point lies from each spot's centre, in that spot's radii."""
    offsets = points.T - spots.centre[:, :, None]
    distances = np.linalg.norm(spots.to_unit() @ offsets, axis=1)
    return np.where(flat & (np.abs(offsets[:, 0]) > 0.5), np.inf, distances)


def _apart(spots: Spots, flat: bool) -> Spots:
    """Of spots that claim the same space, the one that fits its wall best."""
    spots = spots.take(np.argsort(np.minimum(np.abs(spots.miss), 0.15).mean(1), kind="stable"))
    covers = _distances(spots, spots.centre, flat) < 1
    # What holds a much smaller and darker space is tissue, however round.
    smaller = spots.diameter < 0.5 * spots.diameter[:, None]
    darker = spots.inside < (spots.inside - 0.25 * (spots.wall - spots.inside))[:, None]
    free = np.count_nonzero(covers & smaller & darker, axis=1) == 0
    for i in range(len(spots)):
        if free[i]:
            free[i + 1 :] &= ~(covers[i] | covers[:, i])[i + 1 :]
    return spots.take(free)


def _closed(spots: Spots, flat: bool) -> Spots:
    """Spots whose gaps open into one another, not into a vessel, a shadow or the black."""
    owner, ray = np.nonzero(spots.outside < 0.17)
    distances = _distances(spots, spots.beyond[owner, ray], flat)
    distances[owner, np.arange(owner.size)] = np.inf
    stray = ~(distances < 1.2).any(0)
    leak = np.bincount(owner[stray], minlength=len(spots)) / spots.miss.shape[1]
    # The blind end of a tube is long and leaks a little; a follicle beside a tube stays round.
    most = np.interp(spots.elongation, (1.15, 1.45), (0.2, 0.05 if flat else 0.02))
    return spots.take(leak < most)


def _alike(spots: Spots, flat: bool) -> Spots:
    """Follicles hold the same fluid, so drop what is far paler than the clearest of them."""
    section = np.rint(spots.centre[:, 0]) * flat
    weight = _merit(spots) ** 4 * (section == section[:, None])
    return spots.take(spots.contrast > 0.6 * (weight @ spots.contrast) / weight.sum(1))
