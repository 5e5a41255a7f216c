"""95% intervals from a Bayesian bootstrap of patients, which hold their coverage in small cohorts.

A plain bootstrap knows only the errors that the cohort happens to show, so that with few patients
its intervals are too narrow. Gaffke's bound (2005) adds one imaginary patient to each resample:
the worst possible for the lower limit, and the best possible for the upper. For a proportion with
one case per patient, that is Clopper and Pearson's exact interval.
"""

from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from ovgpu.features.statistics import ratio
from ovgpu.learn.samples import Floats

RESAMPLES = 2000
TAIL = 0.025


class Estimate(TypedDict):
    value: float
    low: float
    high: float


class Bootstrap:
    """Resamples of the patients. Draws are a figure for the cohort, then for each resample."""

    def __init__(self, groups: NDArray[Any], seed: int) -> None:
        patients, self._patient = np.unique(groups, return_inverse=True)
        draws = np.random.default_rng(seed).standard_exponential((RESAMPLES, len(patients) + 1))
        self._imaginary = draws[:, -1].copy()
        self.weights: Floats = np.vstack([np.ones(len(patients)), draws[:, :-1]])[:, self._patient]
        """(1 + `RESAMPLES`, cases); the first row is the cohort itself."""

    def mean(self, values: NDArray[Any], among: NDArray[np.bool_] | None = None) -> Floats:
        """Draws of the mean of ``values``; NaN if no case is ``among`` those to average."""
        chosen = np.ones(len(values)) if among is None else among * 1.0
        return ratio(self.weights @ (values * chosen), self.weights @ chosen)

    def patients(self, sizes: NDArray[Any]) -> float:
        """Kish's effective number of patients, given what each case adds to a denominator."""
        totals = np.bincount(self._patient, sizes)
        return float(totals.sum() ** 2 / (totals**2).sum()) if totals.any() else 0.0

    def estimate(
        self, draws: Floats, sizes: NDArray[Any] | None = None, influence: float = 1.0
    ) -> Estimate | None:
        """The value and interval of a figure between 0 and 1; None if the cohort cannot give it.

        ``sizes`` is what each case adds to the figure's denominator, by default 1. ``influence``
        is the share of the figure that rests on those cases.
        """
        value = float(draws[0])
        if not np.isfinite(value):
            return None
        sizes = np.ones(len(self._patient)) if sizes is None else sizes.astype(float)
        imaginary = self._imaginary * sizes.sum() / self.patients(sizes)
        share = influence * imaginary / (imaginary + self.weights[1:] @ sizes)
        low = float(np.quantile(draws[1:] * (1 - share), TAIL))
        high = float(np.quantile(draws[1:] * (1 - share) + share, 1 - TAIL))
        return {"value": value, "low": min(low, value), "high": min(max(high, value), 1.0)}


def defined_mean(rows: list[Floats]) -> Floats:
    return ratio(np.nansum(rows, axis=0), np.isfinite(rows).sum(axis=0))
