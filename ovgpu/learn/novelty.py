"""How far a case lies from the training data."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ovgpu.learn.arrays import Arrays
from ovgpu.learn.samples import Floats, Indices, pool

SHAPES = {"centre": "f", "whitening": "ff", "expected": "f"}
FLAGGED_SHARE = 0.01
_SHRINKAGE = 0.1
"""Variance added in every direction, so that those in which the cohort barely varies stay tame."""
_UNDEFINED = 4.0
"""Standard deviations that a feature counts for if it is undefined here and never in training."""


@dataclass(frozen=True, eq=False)
class Mahalanobis:
    """The training cases' mean and covariance, over all features, selected or not."""

    arrays: Arrays

    def distance(
        self, scaled: Floats, defined: NDArray[np.bool_], weight: Floats, case: Indices
    ) -> Floats:
        """The Mahalanobis distance of each case's mean plane."""
        fitted = self.arrays
        whitened = (pool(scaled, weight, case) - fitted["centre"]) @ fitted["whitening"]
        # Undefined features are filled with the mean, which would make a blank scan look typical.
        absent = pool((~defined).astype(float), weight, case) @ fitted["expected"]
        return np.sqrt((whitened**2).sum(axis=1) + _UNDEFINED**2 * absent)


def fit_mahalanobis(
    scaled: Floats, defined: NDArray[np.bool_], weight: Floats, case: Indices
) -> Mahalanobis:
    means = pool(scaled, weight, case)
    centre = means.mean(axis=0)
    variances, axes = np.linalg.eigh((means - centre).T @ (means - centre) / len(means))
    whitening = axes / np.sqrt(variances + _SHRINKAGE)
    expected = defined.all(axis=0) * 1.0
    return Mahalanobis(Arrays({"centre": centre, "whitening": whitening, "expected": expected}))


def flag_radius(held_out: Floats, patients: int) -> float:
    """The distance that about 1% of new cases exceed, from the distances of held-out cases.

    A small cohort has no 99th centile of its own, so a log-normal prediction limit backs it up.
    """
    from scipy.special import stdtrit

    logs = np.log(held_out + 1e-6)
    deviations = stdtrit(max(patients - 1, 1), 1 - FLAGGED_SHARE) * np.sqrt(1 + 1 / patients)
    predicted = np.exp(logs.mean() + deviations * logs.std(ddof=1))
    return float(max(predicted, np.quantile(held_out, 1 - FLAGGED_SHARE)))
