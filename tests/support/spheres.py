"""Ovaries that share nothing with `ovgpu.phantom`: a plain grid, other speckle, other contrast."""

import numpy as np
from scipy import ndimage


def coordinates(shape, spacing):
    axes = (np.arange(n, dtype="f4") * step for n, step in zip(shape, spacing, strict=True))
    return np.meshgrid(*axes, indexing="ij", sparse=True)


def ball(shape, spacing, centre, radii):
    """A solid ellipsoid along the grid's axes, in millimetres. A long one is a tube."""
    parts = zip(coordinates(shape, spacing), centre, np.broadcast_to(radii, 3), strict=True)
    return sum(((axis - float(at)) / float(radius)) ** 2 for axis, at, radius in parts) <= 1


def speckled(echo, spacing, rng, *, grain_mm=0.25, decibels=None):
    """The envelope of scatterers under a Gaussian pulse, shown linearly or over ``decibels``."""
    sigma = grain_mm * np.array([1.3, 0.7, 1.3]) / spacing * (len(echo) > 1, 1, 1)
    scatterers = rng.standard_normal((2, *echo.shape), np.float32)
    real, imaginary = (ndimage.gaussian_filter(part * echo, sigma) for part in scatterers)
    envelope = np.hypot(real, imaginary)
    envelope /= np.median(envelope[echo > 0.7])
    grey = 140 + 255 * 20 * np.log10(envelope + 1e-4) / decibels if decibels else 100 * envelope
    return np.clip(grey, 0, 255).astype(np.uint8)


def crowded_ovary(rng, shape, spacing, count):
    """Echo strength, the ovary, and the follicles' centres and diameters in millimetres.

    A third of the follicles overlap a neighbour. A vessel passes by and a shadow crosses.
    """
    spacing, free = np.array(spacing), np.array([shape[0] > 1, 1, 1])
    middle, radii = (np.array(shape) - 1) * spacing / 2, np.array([14.0, 14, 19])
    centres, diameters = np.zeros((0, 3)), np.zeros(0)
    for _ in range(200 * count):
        diameter, direction = rng.uniform(2.3, 8.3), rng.normal(size=3) * free
        direction /= np.linalg.norm(direction)
        gaps = np.full(len(centres), 0.5)
        centre = middle + direction * radii * rng.random() ** 0.4
        if len(centres) and rng.random() < 0.3:
            other = rng.integers(len(centres))
            centre = centres[other] + direction * 0.46 * (diameter + diameters[other])
            gaps[other] = -np.inf
        apart = np.linalg.norm(centres - centre, axis=1) - (diameter + diameters) / 2
        inside = np.linalg.norm((centre - middle) / (radii - diameter / 2 - 0.7)) < 1
        if len(centres) < count and inside and (apart > gaps).all():
            centres, diameters = np.vstack([centres, centre]), np.append(diameters, diameter)

    ovary = ball(shape, spacing, middle, radii)
    echo = np.where(ovary, np.float32(0.8), np.float32(1))
    fluid = rng.uniform(0.03, 0.2)
    for centre, diameter in zip(centres, diameters, strict=True):
        echo[ball(shape, spacing, centre, diameter / 2)] = fluid
    radius = rng.uniform(1.2, 3)
    echo[ball(shape, spacing, middle + np.array([0, 18, 0]), (radius, radius, 900))] = fluid
    across, down, right = coordinates(shape, spacing)
    beam = np.hypot(across - middle[0], right - middle[2] - rng.uniform(-22, 22))
    echo *= 1 - 0.7 * np.exp(-((beam / 2) ** 4)) * (down > rng.uniform(3, 8))
    return echo, ovary, centres, diameters
