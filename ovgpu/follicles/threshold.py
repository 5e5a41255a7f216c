"""The follicle finder of Purnama et al. (2015), for a stack of sections."""

import numpy as np

from ovgpu.backend import Array, backend_of
from ovgpu.follicles.settings import Threshold
from ovgpu.kernels.tallies import plane_histograms
from ovgpu.preprocess.shapes import dilate, erode, label_planes

_GAP = 8
"""Rows between stacked planes: more than Canny's own smoothing reaches."""


def threshold_follicles(pixels: Array, region: Array, settings: Threshold) -> Array:
    """Gaussian, equalisation, inversion, threshold, erosion and dilation, Canny, labelling."""
    backend = backend_of(pixels)
    xp = backend.xp
    sigma = (0, settings.sigma, settings.sigma)
    gaussian = backend.skimage("filters").gaussian
    smooth = gaussian(pixels.astype(np.float32), sigma, mode="reflect", truncate=2 / settings.sigma)
    smooth = xp.rint(smooth).astype(np.uint8)

    planes, rows, columns = pixels.shape
    below = plane_histograms(smooth, region).cumsum(axis=1)
    equalised = xp.rint(255 * below / xp.maximum(below[:, -1:], 1))
    inverted = 255 - equalised[xp.arange(planes)[:, None, None], smooth]
    # Equalising spreads any tissue over all levels, so the threshold alone would find follicles
    # in an ovary that has none.
    bright = (equalised < 191).sum(axis=1)[:, None, None]
    dark = region & (inverted > settings.level) & (smooth < settings.darkness * bright)
    # Numbering between erosion and dilation keeps apart the follicles that erosion has parted.
    cores, _ = label_planes(erode(dark, settings.radius))
    labels = dilate(cores, settings.radius)

    # Canny takes one image, so the planes go one below another.
    sheet = xp.pad(labels > 0, ((0, 0), (_GAP, _GAP), (0, 0))).astype(np.float32)
    edges = backend.skimage("feature").canny(sheet.reshape(-1, columns), mode="nearest")
    edges = edges.reshape(sheet.shape)[:, _GAP : _GAP + rows]
    # Each follicle reaches out to its Canny edge.
    return xp.where(edges & region & (labels == 0), dilate(labels), labels)
