"""How far a case lies from the training data."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import Array, backend_of
from ovgpu.learn.arrays import Arrays
from ovgpu.learn.samples import Floats, Indices, pool

SHAPES = {"centre": "f", "whitening": "ff", "expected": "f"}
FLAGGED_SHARE = 0.01
_SHRINKAGE = 0.1
"""Added to every eigenvalue of the covariance, so that its inverse is well conditioned."""
_UNDEFINED = 4.0
"""The z-score given to a missing feature that no training case lacked."""


@dataclass(frozen=True, eq=False)
class Mahalanobis:
    """The training cases' mean and covariance, over all features, selected or not."""

    arrays: Arrays

    def distance(self, scaled: Array, undefined: Array) -> Array:
        """Of each case, from each feature's mean over the planes, and how often it is undefined."""
        fitted = self.arrays.beside(scaled)
        # A product a case, whose rounding cannot depend on the other cases.
        whitened = ((scaled - fitted["centre"])[:, None] @ fitted["whitening"])[:, 0]
        # Undefined features are filled with the mean, which would make a blank scan look typical.
        absent = (undefined * fitted["expected"]).sum(axis=1)
        return backend_of(scaled).xp.sqrt((whitened**2).sum(axis=1) + _UNDEFINED**2 * absent)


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

    It is the larger of their 99th centile and a log-normal prediction limit, since a small cohort
    underestimates that centile.
    """
    from scipy.special import stdtrit

    logs = np.log(held_out + 1e-6)
    deviations = stdtrit(max(patients - 1, 1), 1 - FLAGGED_SHARE) * np.sqrt(1 + 1 / patients)
    predicted = np.exp(logs.mean() + deviations * logs.std(ddof=1))
    return float(max(predicted, np.quantile(held_out, 1 - FLAGGED_SHARE)))
