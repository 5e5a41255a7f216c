"""Edges, ridges and blobs inside a lesion, on its border and around it, at three scales.

They are Gaussian derivatives of the logarithm of the echoes, which the gain barely changes.
"""

import numpy as np

from ovgpu.backend import Array, backend_of
from ovgpu.features.patches import Patches, blur, norm, slopes
from ovgpu.kernels.fields import derivative

_DARK = 10  # grey values added before the logarithm, since fluid is near zero
_SCALES = {"fine": 0.01, "medium": 0.025, "coarse": 0.06}


def structure_features(patches: Patches) -> dict[str, Array]:
    """Of planes only."""
    inside = patches.inside
    xp = backend_of(inside).xp
    logarithm = xp.log(patches.filled + _DARK)
    border = patches.near * (1 - patches.near)
    zones = {"inside": patches.interior, "border": border, "around": patches.ring}
    weights = xp.stack([zone * patches.trusted for zone in zones.values()], axis=1)
    weights = weights.reshape(len(inside), len(zones), -1)
    mass = weights.sum(axis=2, keepdims=True)
    weights = weights / xp.where(mass > 1e-6, mass, np.nan)

    def mean(field: Array) -> Array:
        """(zone, plane)"""
        return (weights @ field.reshape(len(field), -1, 1))[..., 0].T

    normal = slopes(patches.far)
    length = norm(normal) + 1e-9
    features: dict[str, Array] = {}
    for scale, share in _SCALES.items():
        down, across = slopes(blur(logarithm, share) / blur(xp.ones_like(inside[:1]), share))
        (down_twice, twist), across_twice = slopes(down), derivative(across, 2)
        squares, laplacian = down * down + across * across, down_twice + across_twice
        edges, blobs = mean(squares) + 1e-6, mean(laplacian * laplacian) + 1e-8
        ridges = mean((down_twice - across_twice) ** 2 + 4 * twist * twist)
        measures = {
            "strength": xp.log(edges),
            "layering": mean(down * down) / edges,
            "concentricity": mean(((down * normal[0] + across * normal[1]) / length) ** 2) / edges,
            "evenness": mean(xp.sqrt(squares)) / xp.sqrt(edges),
            "polarity": mean(laplacian * laplacian * laplacian) / blobs**1.5,
            "ridges": ridges / (ridges + blobs),
            "fineness": xp.log(blobs / edges),
        }
        for name, values in measures.items():
            features |= {f"structure_{z}_{name}_{scale}": values[i] for i, z in enumerate(zones)}
    return features
