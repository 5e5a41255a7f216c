"""Count grey values plane by plane, in one call for the stack."""

from ovgpu.backend import Array, backend_of


def plane_histograms(planes: Array, within: Array | None = None) -> Array:
    """``(plane, 256)`` counts of whole numbers up to 255; float64 if taken ``within`` a mask."""
    xp = backend_of(planes).xp
    bins = planes.reshape(len(planes), -1) + 256 * xp.arange(len(planes))[:, None]
    weights = None if within is None else within.ravel().astype(float)
    return xp.bincount(bins.ravel(), weights, 256 * len(planes)).reshape(-1, 256)
