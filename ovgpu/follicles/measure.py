"""Size, shape and place of labelled follicles."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ovgpu.follicles.smoothing import Floats


@dataclass(frozen=True)
class Sizes:
    """Entry ``i`` describes label ``i + 1``. Lengths are in the units of the spacing."""

    size: Floats
    """Volume, or area in a section."""
    diameter: Floats
    """Of the sphere, or disc, of that size."""
    axes: Floats
    """(n, 3), longest first, of the ellipsoid with the same moments; a section's third is NaN."""
    centre: Floats
    """(n, 3) as plane, row and column."""


def diameter_of(size: Floats, *, flat: bool) -> Floats:
    """Of the disc with this area, or the sphere with this volume."""
    return np.sqrt(4 * size / np.pi) if flat else np.cbrt(6 * size / np.pi)


def tidy(labels: NDArray[Any]) -> NDArray[np.uint16]:
    """Each object as one piece without holes, numbered from 1 with the largest first."""
    objects = []
    for number, box in enumerate(ndimage.find_objects(labels), 1):
        if box is not None:
            pieces, _ = ndimage.label(labels[box] == number)
            main = pieces == np.bincount(pieces.ravel())[1:].argmax() + 1
            objects.append((box, ndimage.binary_fill_holes(main, axes=(1, 2))))
    objects.sort(key=lambda entry: -np.count_nonzero(entry[1]))
    numbered = np.zeros(labels.shape, np.uint16)
    for number, (box, inside) in enumerate(objects, 1):
        numbered[box][inside] = number
    return numbered


def measure(labels: NDArray[Any], spacing: Floats, *, flat: bool) -> Sizes:
    """``labels`` are numbered without gaps. With ``flat``, each lies within one plane."""
    boxes = ndimage.find_objects(labels)
    steps = spacing[int(flat) :]
    size, axes = np.zeros(len(boxes)), np.full((len(boxes), 3), np.nan)
    centre = np.zeros((len(boxes), 3))
    for i, box in enumerate(boxes):
        voxels = np.argwhere(labels[box] == i + 1) + [part.start for part in box]
        size[i], centre[i] = len(voxels) * steps.prod(), voxels.mean(0)
        offsets = (voxels - centre[i])[:, int(flat) :] * steps
        # A solid ellipsoid in d dimensions has variance r^2 / (d + 2) along a semi-axis r.
        variances = np.linalg.eigvalsh(offsets.T @ offsets / len(voxels))[::-1]
        axes[i, : steps.size] = 2 * np.sqrt((steps.size + 2) * np.maximum(variances, 0))
    return Sizes(size, diameter_of(size, flat=flat), axes, centre)
