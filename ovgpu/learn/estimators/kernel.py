"""Support vector machines, by sequential minimal optimisation and by least squares."""

from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from ovgpu.backend import Device
from ovgpu.backend.fitting import library_estimator
from ovgpu.learn.arrays import Arrays
from ovgpu.learn.estimators.base import ArrayClassifier, by_class, one_hot, probe_rows, verified
from ovgpu.learn.predictors import DEGREES, Predictor, kernel_matrix
from ovgpu.learn.samples import Floats, Indices
from ovgpu.learn.settings import KernelName


def _expansion(rows: Floats, weights: Floats, bias: Floats, kernel: str, gamma: float) -> Predictor:
    """The predictor ``kernel(x, rows) @ weights + bias``, less the rows of zero weight."""
    if kernel == "linear":
        arrays = {"weights": gamma * rows.T @ weights, "bias": bias + weights.sum(axis=0)}
        return Predictor("linear", Arrays(arrays))
    used = weights.any(axis=1)
    arrays = {"points": rows[used], "weights": weights[used], "bias": bias}
    return Predictor("kernel", Arrays(arrays), {"kernel": kernel, "gamma": gamma})


class SVM(ArrayClassifier):
    """One binary SVM per class against the rest, with both sides weighted equally.

    With ``g = gamma / features``, kernels are ``exp(-g |x - y|^2)`` and ``(g x.y + 1)^degree``.
    cuML fits on the device ``"gpu"``, and scikit-learn on ``"cpu"``.
    """

    def __init__(
        self, kernel: KernelName = "rbf", C: float = 1.0, gamma: float = 1.0, device: Device = "cpu"
    ) -> None:
        self.kernel = kernel
        self.C = C
        self.gamma = gamma
        self.device = device

    def _fit(self, rows: Floats, codes: Indices) -> Predictor:
        gamma = self.gamma / rows.shape[1]
        options: dict[str, Any] = {"C": self.C, "gamma": gamma, "class_weight": "balanced"}
        if self.kernel != "rbf":
            options |= {"kernel": "poly", "degree": DEGREES[self.kernel], "coef0": 1.0}
        # A high cost on overlapping classes would otherwise run for minutes.
        options["max_iter"] = max(20_000, 50 * len(rows))

        sides = one_hot(codes).T[1:] if codes.max() == 1 else one_hot(codes).T
        probe = probe_rows(rows)
        weights, bias = np.zeros((len(rows), len(sides))), np.zeros(len(sides))
        expected = np.zeros((len(probe), len(sides)))
        for i, side in enumerate(sides):
            fitted = library_estimator(self.device, "svm", "SVC", **options).fit(rows, side)
            weights[fitted.support_, i] = fitted.dual_coef_[0]
            bias[i] = fitted.intercept_.item()
            expected[:, i] = fitted.decision_function(probe).ravel()
        predictor = _expansion(rows, by_class(weights), by_class(bias), self.kernel, gamma)
        return verified(predictor, probe, by_class(expected))


class LeastSquaresSVM(ArrayClassifier):
    """Suykens and Vandewalle's LS-SVM: one linear system serves every class. Kernels as `SVM`."""

    def __init__(self, kernel: KernelName = "rbf", C: float = 1.0, gamma: float = 1.0) -> None:
        self.kernel = kernel
        self.C = C
        self.gamma = gamma

    def _fit(self, rows: Floats, codes: Indices) -> Predictor:
        gamma = self.gamma / rows.shape[1]
        system = kernel_matrix(rows, rows, self.kernel, gamma)
        system[np.diag_indices_from(system)] += 1 / self.C
        # The transpose is the same matrix in the order that LAPACK can overwrite.
        factor = cho_factor(system.T, overwrite_a=True, check_finite=False)
        targets = one_hot(codes) - 0.5
        solved = cho_solve(factor, np.column_stack([np.ones(len(rows)), targets]))
        # The bias is what makes each class's weights add up to zero.
        bias = solved[:, 1:].sum(axis=0) / solved[:, 0].sum()
        weights = solved[:, 1:] - solved[:, :1] * bias
        predictor = _expansion(rows, weights, bias, self.kernel, gamma)
        return verified(predictor, rows[:16], (targets - weights / self.C)[:16])
