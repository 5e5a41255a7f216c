"""Where a lesion lies in the field of view, how much of it it fills, and how bright that is."""

import numpy as np

from ovgpu.backend import Array, backend_of
from ovgpu.features.patches import total
from ovgpu.features.regions import Region, bounds
from ovgpu.features.statistics import ratio


def context_features(region: Region) -> dict[str, Array]:
    """Lengths are shares of the field of view's, so they need no scale."""
    xp = backend_of(region.pixels).xp
    (centre, size), (middle, view) = bounds(region.mask), bounds(region.usable)
    depth = (centre[:, 0] - middle[:, 0]) / view[:, 0] + 0.5
    extent = size / view
    echoes = (region.pixels * region.usable).astype(np.uint16)
    count = total(region.usable)
    mean = ratio(total(echoes), count)
    return {
        "context_area": xp.log((total(region.mask) + 1) / (count + 1)),
        "context_height": xp.log(extent[:, 0]),
        "context_width": xp.log(extent[:, 1]),
        "context_top": depth - extent[:, 0] / 2,
        "context_depth": depth,
        "context_mean": mean,
        "context_sd": xp.sqrt(xp.abs(ratio(total(echoes * echoes), count) - mean * mean)),
    }
