"""The pixel-wise Viola-Jones cascade of Hussein et al.: Haar stumps boosted in stages."""

from collections.abc import Mapping

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ovgpu.backend import Array
from ovgpu.kernels.haar import CORNERS, Stumps, integral_images, run_stumps
from ovgpu.segment.arrays import stored_array
from ovgpu.segment.boosting import bin_features, fit_tree
from ovgpu.segment.settings import ViolaJonesSettings
from ovgpu.segment.wavelet import FAN, GREY, WaveletSegmenter

HAAR_KINDS = (
    ((1, -1),),
    ((1,), (-1,)),
    ((1, -2, 1),),
    ((1,), (-2,), (1,)),
    ((1, -1), (-1, 1)),
)
"""Weights of equal rectangles: edges and lines both ways, and the chequer."""
_VOTE = 32
"""Votes for a leaf value of 1. A stump casts at most twice this, so a stage's sum fits 16 bits."""
_FEATURES, _CANDIDATES = 1000, 200
_SAMPLES_PER_PLANE, _MOST_SAMPLES = 50, 10_000
_INT16 = np.iinfo(np.int16)


class ViolaJonesSegmenter(WaveletSegmenter):
    """A pixel is lesion if its window passes every stage."""

    def __init__(self, settings: ViolaJonesSettings, arrays: Mapping[str, Array]) -> None:
        super().__init__(settings)
        self.window = settings.window
        ends = np.cumsum(settings.stumps)
        count, limit = int(ends[-1]), (self.window, self.window, 4)
        needed = stored_array(arrays, "votes_needed", ends.shape, _INT16.min, _INT16.max)
        self.stumps = Stumps(
            stored_array(arrays, "corners", (count, CORNERS, 3), (0, 0, -4), limit),
            stored_array(arrays, "splits", (count, 2), _INT16.min, _INT16.max),
            np.stack([ends, needed], axis=1).astype(np.int16),
        )

    def detect(self, grids: Array) -> Array:
        passed = run_stumps(grids[:, GREY], grids[:, FAN] > 127, self.stumps, self.window)
        return passed.astype("uint8") * 255


def haar_corners(
    kind: tuple[tuple[int, ...], ...], top: int, left: int, height: int, width: int
) -> NDArray[np.int16]:
    """A feature's look-ups in the integral image; each rectangle is ``height`` x ``width``."""
    weights = np.diff(np.diff(np.pad(kind, 1), axis=0), axis=1)
    corners = np.zeros((CORNERS, 3), np.int16)
    for k, ((i, j), weight) in enumerate(np.ndenumerate(weights)):
        corners[k] = top + i * height, left + j * width, weight
    return corners


def fit_viola_jones(
    settings: ViolaJonesSettings, grids: NDArray[np.uint8], truth: NDArray[np.uint8], seed: int
) -> dict[str, NDArray[np.int16]]:
    """Each stage learns from the pixels that all earlier ones passed: the hard negatives."""
    random = np.random.default_rng(seed)
    grey, alive, lesion = grids[:, GREY], grids[:, FAN] > 127, truth > 127
    side = settings.window + 1
    windows = sliding_window_view(integral_images(grey, settings.window), (side, side), (1, 2))
    samples = min(_SAMPLES_PER_PLANE * len(grids), _MOST_SAMPLES)
    stages = []
    for count in settings.stumps:
        classes = [np.flatnonzero(alive & part) for part in (lesion, ~lesion)]
        corners = np.stack([_random_feature(random, settings.window) for _ in range(_FEATURES)])
        if all(len(pixels) for pixels in classes):
            chosen = np.concatenate([random.choice(pixels, samples) for pixels in classes])
            patches = (
                windows[np.unravel_index(chosen, grey.shape)].reshape(len(chosen), -1).T.copy()
            )
            values = np.stack([weights @ patches[r * side + c] for r, c, weights in corners.mT])
            stage = _boost(values, corners, count, settings.stage_sensitivity, random)
        else:  # nothing is left to tell apart, so the stage passes all
            idle = np.array([[count, 0]], np.int16)
            stage = Stumps(corners[:count], np.zeros((count, 2), np.int16), idle)
        alive = run_stumps(grey, alive, stage, settings.window)
        stages.append(stage)
    corners, splits, ends = (np.concatenate(parts) for parts in zip(*stages, strict=True))
    return {"corners": corners, "splits": splits, "votes_needed": ends[:, 1].copy()}


def _random_feature(random: np.random.Generator, window: int) -> NDArray[np.int16]:
    kind = HAAR_KINDS[random.integers(len(HAAR_KINDS))]
    parts = np.shape(kind)
    height, width = size = random.integers(1, window // np.array(parts) + 1)
    top, left = random.integers(0, window - size * parts + 1)
    return haar_corners(kind, top, left, height, width)


def _boost(
    values: NDArray[np.int16],
    corners: NDArray[np.int16],
    count: int,
    sensitivity: float,
    random: np.random.Generator,
) -> Stumps:
    """Gentle AdaBoost on samples whose first half is lesion."""
    data = bin_features(values)
    sign = np.repeat([1.0, -1.0], values.shape[1] // 2)
    weight, votes = np.ones(len(sign)), np.zeros(len(sign), np.int64)
    features, splits = [], []
    for _ in range(count):
        candidates = random.integers(len(values), size=(1, _CANDIDATES))
        stump = fit_tree(data, weight * sign, weight, candidates, damping=1.0)
        weight *= np.exp(-sign * stump.values[stump.leaf])
        weight /= weight.mean()
        vote = round(_VOTE * (stump.values[1] - stump.values[0]))
        votes += vote * (stump.leaf > 0)
        features.append(stump.features[0])
        splits.append((stump.thresholds[0], vote))
    needed = np.quantile(votes[sign > 0], 1 - sensitivity, method="lower")
    return Stumps(
        corners[features], np.array(splits, np.int16), np.array([[count, needed]], np.int16)
    )
