"""The form of an outline in 2D or 3D, whatever its size."""

import itertools
import math
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import Array, backend_of
from ovgpu.backend.transfer import constant
from ovgpu.features.patches import Patches, blur, each, norm, slopes, total
from ovgpu.features.statistics import ratio
from ovgpu.kernels.fields import derivative, weighted_moments


def shape_features(patches: Patches) -> dict[str, Array]:
    inside = patches.inside
    xp = backend_of(inside).xp
    dimensions, cells = inside.ndim - 1, inside.shape[-1]
    size = xp.maximum(total(inside), 1e-9)

    axis = xp.arange(cells, dtype=np.float64)
    places = [axis.reshape(-1, *(1,) * after) for after in reversed(range(dimensions))]
    offsets = [place - each(total(inside * place) / size, inside) for place in places]
    moments = [[total(inside * a * b) / size for a in offsets] for b in offsets]
    # A cell is a unit square, not a point, which also keeps a line's covariance invertible.
    covariance = xp.stack([xp.stack(row, axis=-1) for row in moments], axis=-1)
    covariance = covariance + xp.eye(dimensions) / 12
    variances, axes = xp.linalg.eigh(covariance)
    inverse = (axes / variances[:, None]) @ axes.swapaxes(1, 2)
    pairs = itertools.product(range(dimensions), repeat=2)
    radius = sum(each(inverse[:, i, j], inside) * offsets[i] * offsets[j] for i, j in pairs)
    ellipse = xp.clip(0.5 + 20 * (1 - xp.sqrt(xp.abs(radius) / (dimensions + 2))), 0, 1)

    # Half a cell of smoothing takes the grid's staircase out of the border's length.
    border = total(norm(slopes(blur(inside, 0.8 / cells))))
    round_border = (
        (4 * math.pi * size) ** 0.5 if dimensions == 2 else (36 * math.pi * size**2) ** (1 / 3)
    )
    depth = covariance[:, -2, -2]
    width = (covariance.diagonal(0, 1, 2).sum(-1) - depth) / (dimensions - 1)

    features = {
        "sphericity": ratio(round_border, border),
        "elongation": xp.sqrt(variances[:, -2] / variances[:, -1]),
        "depth_to_width": xp.sqrt(depth / width),
        "solidity": _solidity(inside > 0.5),
        "ellipse_misfit": total(xp.abs(inside - ellipse)) / size,
    }
    if dimensions == 3:
        features["flatness"] = xp.sqrt(variances[:, 0] / variances[:, -1])
    for name, share in (("fine", 0.03), ("coarse", 0.08)):
        smooth = blur(inside, share)
        rounded = xp.clip(0.5 + (smooth - 0.5) * share * cells * 1.5, 0, 1)
        features[f"lobes_{name}"] = ratio(total(xp.maximum(inside - rounded, 0)), border)
        features[f"notches_{name}"] = ratio(total(xp.maximum(rounded - inside, 0)), border)
    for name, smooth in (("fine", blur(inside, 0.015)), ("coarse", patches.near)):
        gradient = slopes(smooth)
        steepness = norm(gradient)
        # The divergence of the inward normal is positive where the outline is concave.
        normals = enumerate((part / (steepness + 1e-3) for part in gradient), 1)
        curvature = sum(derivative(part, along) for along, part in normals)
        outline = steepness * steepness
        features[f"curvature_{name}"] = weighted_moments(xp.abs(curvature), outline)[0]
        features[f"curvature_sd_{name}"] = weighted_moments(curvature, outline)[1]
        features[f"concavity_{name}"] = weighted_moments(xp.maximum(curvature, 0), outline)[0]
    return {f"shape_{name}": value for name, value in features.items()}


@cache
def _projections(dimensions: int, cells: int) -> NDArray[Any]:
    """Each cell's position along 16 directions in 2D and 49 in 3D, counted from 1."""
    reach = 5 - dimensions
    steps = itertools.product(range(-reach, reach + 1), repeat=dimensions)
    directions = np.array([s for s in steps if s > (0,) * dimensions and math.gcd(*s) == 1])
    along = directions @ np.indices((cells,) * dimensions).reshape(dimensions, -1)
    return (along - along.min() + 1).astype(np.int16)


def _solidity(mask: Array) -> Array:
    """The mask's share of the tightest polygon or polyhedron with those faces."""
    along = constant(_projections(mask.ndim - 1, mask.shape[-1]), mask)
    flat = mask.reshape(len(mask), 1, -1)
    hull = True
    for position in (along, 2**14 - along):
        hull = hull & (position <= (position * flat).max(-1, keepdims=True)).all(axis=1)
    return ratio(total(mask), total(hull))
