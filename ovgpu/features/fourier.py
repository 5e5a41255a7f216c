"""The geometry of the power spectrum (Martínez-Más et al.)."""

import numpy as np

from ovgpu.backend import Array, backend_of
from ovgpu.features.regions import Region, bounds, boxes_around
from ovgpu.features.settings import Fourier
from ovgpu.features.statistics import ratio
from ovgpu.preprocess.shapes import label_planes

_BINS = 64


def power_spectrum(planes: Array) -> Array:
    """The squared magnitude of each plane's transform, with frequency zero in the middle."""
    backend = backend_of(planes)
    spectrum = backend.fft.fft2(planes)
    return backend.xp.fft.fftshift(spectrum.real**2 + spectrum.imag**2, axes=(1, 2))


def fourier_features(region: Region, settings: Fourier) -> dict[str, Array]:
    """Axes and area of the central blob at each threshold, in pixels of the spectrum.

    The transform takes the scan's own pixels around the region's centre, under a window that
    fades out towards the region's border. So neither the crop nor the outline shapes the blob.
    """
    backend = backend_of(region.pixels)
    xp, size = backend.xp, settings.size
    centre = xp.floor(bounds(region.mask)[0])
    square = region.resampled(boxes_around(centre, xp.full_like(centre, size)), (size, size))
    inside = square.echoes.astype(np.float64)
    window = inside
    for _ in range(2):
        window = backend.ndimage.uniform_filter(window, (1, 9, 9), mode="constant")
    window = inside * xp.maximum(2 * window - 1, 1e-3) ** 2

    mean = ratio((window * square.pixels).sum(axis=(1, 2)), window.sum(axis=(1, 2)), 0)
    power = power_spectrum(window * (square.pixels - mean[:, None, None]))
    # Pooling tames the spectrum's own speckle, which would break the blob apart.
    pool = size // _BINS
    power = xp.roll(power, (pool // 2,) * 2, axis=(1, 2))
    power = power.reshape(-1, _BINS, pool, _BINS, pool).mean(axis=(2, 4))
    energy = (window * window).sum(axis=(1, 2))[:, None, None]

    features: dict[str, Array] = {}
    for threshold in settings.thresholds_db:
        major, minor, area = central_ellipse(power > energy * 10 ** (threshold / 10))
        sizes = {"major": major * pool, "minor": minor * pool, "area": area * pool**2}
        features |= {f"fft_{name}@{threshold}": value for name, value in sizes.items()}
    return features


def central_ellipse(binary: Array) -> tuple[Array, Array, Array]:
    """Major axis, minor axis and area of each square plane's object at the centre.

    The ellipse has the object's second moments about that centre, which counts as set.
    """
    xp = backend_of(binary).xp
    middle = binary.shape[-1] // 2
    offset = xp.arange(binary.shape[-1], dtype=np.float64) - middle
    labels, _ = label_planes(binary | ((offset == 0) & (offset[:, None] == 0)))
    blob = labels == labels[:, middle, middle][:, None, None]
    area = blob.sum(axis=(1, 2)).astype(np.float64)
    products = offset[:, None] ** 2, offset**2, offset[:, None] * offset
    down, across, mixed = ((blob * product).sum(axis=(1, 2)) / area for product in products)
    half_gap = xp.hypot((down - across) / 2, mixed)
    major, minor = (xp.maximum((down + across) / 2 + sign * half_gap, 0) for sign in (1, -1))
    return 4 * xp.sqrt(major), 4 * xp.sqrt(minor), area
