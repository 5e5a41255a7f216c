"""Platt scaling: from a case's pooled decision values to calibrated probabilities."""

from typing import NamedTuple

import numpy as np

from ovgpu.learn.predictors import softmax
from ovgpu.learn.samples import Floats, Indices

_MIN_SLOPE = 0.02
"""Log odds per standard deviation. Positive, so that noise cannot reverse the ranking."""


class Calibration(NamedTuple):
    """Logits are ``slope * evidence + bias``."""

    slope: float
    bias: Floats
    loss: float
    """The mean cross-entropy on the held-out cases, by which candidates are compared."""


def probabilities(logits: Floats, patients: int) -> Floats:
    """Softmax with Laplace smoothing: (n p + 1) / (n + k) for n patients and k classes."""
    return (patients * softmax(logits) + 1) / (patients + logits.shape[1])


def calibrate(evidence: Floats, codes: Indices, patients: Indices) -> Calibration:
    """Platt scaling for any number of classes, of held-out cases' (cases, classes) evidence.

    ``patients`` counts each class's patients. As in Platt's method, a target of 1 is smoothed to
    (n + 1) / (n + 2), which keeps the slope finite where the classes are separable.
    """
    from scipy.optimize import minimize

    own = np.eye(len(patients))[codes]
    smoothing = 1 / (patients[codes, None] + 2)
    others = (1 - own) * patients
    targets = own * (1 - smoothing) + smoothing * others / others.sum(axis=1, keepdims=True)

    centre = evidence.mean(axis=0)
    relative = evidence - centre
    relative -= relative.mean(axis=1, keepdims=True)
    scale = max(2 * relative.std(), 1e-6)
    relative /= scale

    def loss(parameters: Floats) -> tuple[float, Floats]:
        fitted = softmax(parameters[0] * relative + parameters[1:])
        error = (fitted - targets) / len(codes)
        entropy = -(targets * np.log(fitted + 1e-300)).sum() / len(codes)
        return entropy, np.r_[(error * relative).sum(), error.sum(axis=0)]

    start = np.r_[1.0, np.log(patients / patients.sum())]
    bounds = [(_MIN_SLOPE, None)] + [(None, None)] * len(patients)
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds)
    slope = float(best.x[0] / scale)
    return Calibration(slope, best.x[1:] - slope * centre, float(best.fun))
