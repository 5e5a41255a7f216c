"""Fit oblivious trees to gradients, by histograms. Runs on the host."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import Array
from ovgpu.backend.jit import compiled

_BINS = 32


class Binned(NamedTuple):
    """Integer features cut at their quantiles."""

    bins: NDArray[np.uint8]
    """(feature, sample)"""
    edges: NDArray[np.int64]
    """(feature, bin): the largest value of each bin but the last."""


class Tree(NamedTuple):
    features: NDArray[np.int64]
    thresholds: NDArray[np.int64]
    """A sample whose feature lies above the threshold takes the branch numbered 1."""
    values: NDArray[np.float64]
    """The Newton step of each leaf."""
    leaf: NDArray[np.uint8]
    """The leaf of each sample."""


def bin_features(values: NDArray[np.integer]) -> Binned:
    """``values`` is (feature, sample), with at most 16 bits."""
    low, high = int(values.min()), int(values.max())
    some = np.sort(values[:, :: 1 + values.shape[1] // 2000], axis=1, kind="stable")
    edges = some[:, np.arange(1, _BINS) * some.shape[1] // _BINS].astype(np.int64)
    bins = np.empty(values.shape, np.uint8)
    for feature, row in enumerate(values):
        table = np.searchsorted(edges[feature], np.arange(low, high + 1)).astype(np.uint8)
        table.take(row - low, out=bins[feature], mode="clip")
    return Binned(bins, edges)


def fit_tree(
    data: Binned,
    gradient: NDArray[np.floating],
    hessian: NDArray[np.floating],
    candidates: NDArray[np.int64],
    *,
    damping: float,
    span: slice = slice(None),
) -> Tree:
    """One level for each row of ``candidates``, which lists the features that it may ask.

    The questions are chosen on the samples in ``span``, and the leaves' values on all.
    """
    depth, samples = len(candidates), len(gradient)
    start, stop, _ = span.indices(samples)
    # As one complex number, both sums take one addition.
    pairs = (gradient[start:stop] + 1j * hessian[start:stop]).astype(np.complex64)
    leaf = np.zeros(samples, np.uint8)
    features, thresholds = np.empty((2, depth), np.int64)
    for level in range(depth):
        feature, cut = _best_split(
            data.bins, start, leaf[start:stop], pairs, candidates[level], 1 << level, damping
        )
        features[level], thresholds[level] = feature, data.edges[feature, cut]
        leaf += leaf
        leaf += data.bins[feature] > cut
    index = leaf.astype(np.intp)
    pull, weight = (np.bincount(index, part, 1 << depth) for part in (gradient, hessian))
    return Tree(features, thresholds, pull / (weight + damping), leaf)


@compiled
def _best_split(
    bins: Array, start: int, leaf: Array, pairs: Array, features: Array, nodes: int, damping: float
) -> tuple[int, int]:
    best, best_feature, best_cut = -1.0, features[0], 0
    sums = np.empty((4, nodes * _BINS), np.complex64)
    gains = np.empty(_BINS, np.float64)
    last = len(features) - 1
    for first in range(0, last + 1, 4):  # four features share each read of a sample
        a, b = bins[features[first], start:], bins[features[min(first + 1, last)], start:]
        c, d = (
            bins[features[min(first + 2, last)], start:],
            bins[features[min(first + 3, last)], start:],
        )
        sums.fill(0)
        for n in range(len(leaf)):
            node, pair = np.uint64(leaf[n]) * np.uint64(_BINS), pairs[n]
            sums[0, node + a[n]] += pair
            sums[1, node + b[n]] += pair
            sums[2, node + c[n]] += pair
            sums[3, node + d[n]] += pair
        for k in range(4):
            gains.fill(0)
            for j in range(nodes):
                below = sums[k, j * _BINS : (j + 1) * _BINS]
                for cut in range(1, _BINS):
                    below[cut] += below[cut - 1]
                for cut in range(_BINS):
                    left, right = below[cut], below[_BINS - 1] - below[cut]
                    gains[cut] += left.real * left.real / (left.imag + damping)
                    gains[cut] += right.real * right.real / (right.imag + damping)
            for cut in range(_BINS - 1):
                if gains[cut] > best:
                    best, best_feature, best_cut = gains[cut], features[min(first + k, last)], cut
    return best_feature, best_cut
