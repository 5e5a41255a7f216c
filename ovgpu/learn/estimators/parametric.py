"""scikit-learn's linear models and naive Bayes, exported."""

from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB

from ovgpu.learn.arrays import Arrays
from ovgpu.learn.estimators.base import (
    ArrayClassifier,
    VotingClassifier,
    by_class,
    probe_rows,
    verified,
)
from ovgpu.learn.predictors import Predictor
from ovgpu.learn.samples import Floats, Indices


def _export_linear(fitted: Any, rows: Floats) -> Predictor:
    weights = by_class(np.atleast_2d(fitted.coef_).T)
    arrays = Arrays({"weights": weights, "bias": by_class(fitted.intercept_)})
    probe = probe_rows(rows)
    expected = by_class(fitted.decision_function(probe).reshape(len(probe), -1))
    return verified(Predictor("linear", arrays), probe, expected)


class LinearDiscriminant(ArrayClassifier):
    """Least squares on targets of +1 and -1; for two classes this finds Fisher's direction."""

    def __init__(self, ridge: float = 1.0) -> None:
        self.ridge = ridge

    def _fit(self, rows: Floats, codes: Indices) -> Predictor:
        return _export_linear(RidgeClassifier(alpha=self.ridge).fit(rows, codes), rows)


class Logistic(ArrayClassifier):
    """Multinomial logistic regression with a ridge penalty of ``1 / C``."""

    def __init__(self, C: float = 1.0) -> None:
        self.C = C

    def _fit(self, rows: Floats, codes: Indices) -> Predictor:
        return _export_linear(LogisticRegression(C=self.C, max_iter=300).fit(rows, codes), rows)


class NaiveBayes(VotingClassifier):
    """Independent Gaussian features within each class."""

    def _fit(self, rows: Floats, codes: Indices) -> Predictor:
        # Smoothing keeps the variance of a class with one row above zero.
        fitted = GaussianNB(var_smoothing=1e-3).fit(rows, codes)
        bias = np.log(fitted.class_prior_) - 0.5 * np.log(fitted.var_).sum(axis=1)
        arrays = Arrays({"means": fitted.theta_, "variances": fitted.var_, "bias": bias})
        probe = probe_rows(rows)
        return verified(Predictor("gaussians", arrays), probe, fitted.predict_proba(probe))
