"""What the estimators share: validation, prediction from the export, and the check of it."""

import warnings
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ovgpu.errors import OvgpuError
from ovgpu.learn.predictors import Predictor
from ovgpu.learn.samples import Floats, Indices
from ovgpu.planes import evenly


class ArrayClassifier(ClassifierMixin, BaseEstimator, ABC):
    """An estimator whose whole fitted state is a `Predictor`."""

    needs_independent_rows = False
    """Whether the fit assumes independent rows, and so must get only one plane per case."""

    @abstractmethod
    def _fit(self, rows: Floats, codes: Indices) -> Predictor:
        """Fit to classes numbered from 0, each of which occurs."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, labels = validate_data(self, X, y, dtype=np.float64, order="C")
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("the labels hold only 1 class; a classifier needs two")
        with warnings.catch_warnings():
            # A solver stopped at its limit still gives a classifier, which tuning then scores.
            warnings.simplefilter("ignore", ConvergenceWarning)
            self.predictor_ = self._fit(rows, codes)
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        """A score a class or, for two classes, the second's lead over the first."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]

    def _scores(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return self.predictor_.scores(validate_data(self, X, dtype=np.float64, reset=False))


class VotingClassifier(ArrayClassifier):
    """One whose scores are shares that add up to 1."""

    def predict_proba(self, X: ArrayLike) -> Floats:
        return self._scores(X)


def one_hot(codes: Indices) -> Floats:
    return np.eye(codes.max() + 1)[codes]


def by_class(values: ArrayLike) -> Floats:
    """One score per class: a binary decision value d on the last axis becomes (-d/2, d/2)."""
    array = np.asarray(values, float)
    return np.concatenate([-array / 2, array / 2], axis=-1) if array.shape[-1] == 1 else array


def probe_rows(rows: Floats) -> Floats:
    """A few points on which to compare an export with its library: training rows and others."""
    some = rows[evenly(np.arange(len(rows)), 16)]
    return np.concatenate([some, 0.7 * some + 0.3 * np.roll(some, 1, axis=0)])


def verified(predictor: Predictor, probe: Floats, expected: Floats) -> Predictor:
    """The predictor, if its arrays reproduce the scores that the library gave on ``probe``."""
    error = np.abs(predictor.scores(probe) - expected)
    if not (error <= 1e-4 * max(1, np.abs(expected).max())).all():
        raise OvgpuError(
            f"the arrays exported from a fit ({predictor.form}) differ from the library's own "
            f"decision values by {error.max():.2g}, so no model was made: train with "
            "--device cpu, or install the versions in the constraints file"
        )
    return predictor
