"""Classifiers that go by the distance to training rows or prototypes."""

import numpy as np

from ovgpu.backend.jit import compiled
from ovgpu.learn.arrays import Arrays
from ovgpu.learn.estimators.base import (
    ArrayClassifier,
    VotingClassifier,
    one_hot,
)
from ovgpu.learn.predictors import Predictor
from ovgpu.learn.samples import Floats, Indices


class KNN(VotingClassifier):
    """The ``k`` nearest rows vote; rows that tie for the last place share it.

    Fitting only keeps the rows. The search is by brute force, on the device that scores.
    """

    def __init__(self, metric: str = "euclidean", k: int = 5) -> None:
        self.metric = metric
        self.k = k

    def _fit(self, rows: Floats, codes: Indices) -> Predictor:
        if self.metric not in ("euclidean", "cityblock") or self.k < 1:
            raise ValueError("metric must be euclidean or cityblock, and k at least 1")
        arrays = Arrays({"points": rows, "members": one_hot(codes)})
        return Predictor("neighbours", arrays, {"metric": self.metric, "k": min(self.k, len(rows))})


class PNN(VotingClassifier):
    """Specht's probabilistic neural network: a Gaussian window on every training row.

    ``sigma`` is a root-mean-square difference, so it suits any number of features.
    """

    def __init__(self, sigma: float = 0.3) -> None:
        self.sigma = sigma

    def _fit(self, rows: Floats, codes: Indices) -> Predictor:
        gamma = 1 / (2 * self.sigma**2 * rows.shape[1])
        arrays = Arrays({"points": rows, "members": one_hot(codes)})
        return Predictor("parzen", arrays, {"gamma": gamma})


class LVQ(ArrayClassifier):
    """Kohonen's LVQ1. Each class has an equal share of the prototypes, started on its own rows."""

    def __init__(
        self,
        prototypes: int = 32,
        rate: float = 0.05,
        epochs: int = 100,
        random_state: int | None = 0,
    ) -> None:
        self.prototypes = prototypes
        self.rate = rate
        self.epochs = epochs
        self.random_state = random_state

    def _fit(self, rows: Floats, codes: Indices) -> Predictor:
        random = np.random.default_rng(self.random_state)
        classes = range(codes.max() + 1)
        each = max(1, self.prototypes // len(classes))
        starts = [np.resize(random.permutation(np.flatnonzero(codes == c)), each) for c in classes]
        points = rows[np.concatenate(starts)]
        rows = rows.copy()  # Read-only input would cost Numba a second compilation.
        for rate in self.rate * np.linspace(1, 0, self.epochs, endpoint=False):
            lvq_epoch(points, each, rows, codes, random.permutation(len(rows)), rate)
        return Predictor("prototypes", Arrays({"points": points.reshape(len(classes), each, -1)}))


@compiled
def lvq_epoch(
    points: Floats, each: int, rows: Floats, codes: Indices, order: Indices, rate: float
) -> None:
    """Move each row's nearest prototype towards it if their classes agree, else away."""
    for row in order:
        winner, least = 0, np.inf
        for point in range(points.shape[0]):
            squares = 0.0
            for feature in range(points.shape[1]):
                squares += (rows[row, feature] - points[point, feature]) ** 2
            if squares < least:
                winner, least = point, squares
        step = rate if winner // each == codes[row] else -rate
        for feature in range(points.shape[1]):
            points[winner, feature] += step * (rows[row, feature] - points[winner, feature])
