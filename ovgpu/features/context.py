"""Where a lesion lies in the field of view, how much of it it fills, and how bright that is."""

from ovgpu.backend import Array, backend_of
from ovgpu.features.regions import Region, centre_and_size
from ovgpu.features.statistics import ratio
from ovgpu.kernels.tallies import plane_extents, plane_histograms


def context_features(region: Region) -> dict[str, Array]:
    """Lengths are shares of the field of view's, so they need no scale."""
    xp = backend_of(region.pixels).xp
    lesion, echoes = plane_extents(region.mask), plane_extents(region.usable)
    (centre, size), (middle, view) = centre_and_size(lesion), centre_and_size(echoes)
    depth = (centre[:, 0] - middle[:, 0]) / view[:, 0] + 0.5
    extent = size / view
    counts, grey = plane_histograms(region.pixels, region.usable), xp.arange(256)
    mean, square = (ratio((counts * grey**power).sum(axis=1), echoes.area) for power in (1, 2))
    return {
        "context_area": xp.log((lesion.area + 1) / (echoes.area + 1)),
        "context_height": xp.log(extent[:, 0]),
        "context_width": xp.log(extent[:, 1]),
        "context_top": depth - extent[:, 0] / 2,
        "context_depth": depth,
        "context_mean": mean,
        "context_sd": xp.sqrt(xp.abs(square - mean * mean)),
    }
