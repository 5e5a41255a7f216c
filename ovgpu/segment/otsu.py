"""The baseline that needs no training."""

from ovgpu.backend import Array, backend_of
from ovgpu.kernels.tallies import plane_histograms
from ovgpu.segment.wavelet import FAN, GREY, WaveletSegmenter


def otsu_thresholds(planes: Array, within: Array) -> Array:
    """Each uint8 plane's brightest value in the darker class, or -1 if it has only one class.

    The libraries' ``threshold_otsu`` takes one plane at a time, and no mask.
    """
    xp = backend_of(planes).xp
    counts = plane_histograms(planes, within).astype(float)
    dark, light = counts.cumsum(axis=1), (counts * xp.arange(256)).cumsum(axis=1)
    area, total = dark[:, -1:], light[:, -1:]
    between = (light * area - total * dark) ** 2 / xp.maximum(dark * (area - dark), 1)
    return xp.where(between.max(axis=1) > 0, between.argmax(axis=1), -1)


class OtsuSegmenter(WaveletSegmenter):
    """Takes what is dark for the lesion."""

    def detect(self, grids: Array) -> Array:
        grey, fan = grids[:, GREY], grids[:, FAN] > 127
        dark = fan & (grey <= otsu_thresholds(grey, fan)[:, None, None])
        return dark.astype("uint8") * 255
