"""Speckle reduction that spares edges."""

from ovgpu.backend import Array
from ovgpu.errors import OvgpuError
from ovgpu.kernels.cells import whole_planes
from ovgpu.kernels.wiener import MAX_SIZE, wiener_planes


def wiener(pixels: Array, size: int = 5, sizes: Array | None = None) -> Array:
    """The adaptive Wiener filter of a uint8 stack ``(plane, row, column)``, as uint8.

    A pixel moves towards the mean of its ``size`` x ``size`` window by the ratio of the noise to
    the window's variance, and all the way where the variance is below the noise. The noise is the
    mean of those variances over the pixel's own plane, which has its own ``sizes`` if padded.
    """
    if size % 2 == 0 or not 1 <= size <= MAX_SIZE:
        raise OvgpuError(f"the Wiener window is an odd number from 1 to {MAX_SIZE}, not {size}")
    return wiener_planes(pixels, size, whole_planes(pixels) if sizes is None else sizes)
