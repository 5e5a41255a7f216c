"""Intervals from resampling patients. A resample is a row of weights, one a case."""

from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from ovgpu.features.statistics import ratio
from ovgpu.learn.samples import Floats

RESAMPLES = 1000
_TAIL = 0.025


class Estimate(TypedDict):
    value: float
    low: float
    high: float


def resample(groups: NDArray[Any], seed: int) -> Floats:
    """(1 + `RESAMPLES`, cases) weights; the first row is the cohort itself."""
    patients, patient = np.unique(groups, return_inverse=True)
    count = len(patients)
    draws = np.random.default_rng(seed).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    return np.vstack([np.ones(count), draws])[:, patient]


def mean(weights: Floats, values: NDArray[Any], among: NDArray[np.bool_] | None = None) -> Floats:
    """The mean of ``values`` in each resample; NaN where it has no case ``among`` those."""
    chosen = np.ones(len(values)) if among is None else among * 1.0
    return ratio(weights @ (values * chosen), weights @ chosen)


def defined_mean(rows: list[Floats]) -> Floats:
    return ratio(np.nansum(rows, axis=0), np.isfinite(rows).sum(axis=0))


def estimate(draws: Floats, patients: int | None = None) -> Estimate | None:
    """The value and its 95% percentile interval; None if it is undefined on this cohort.

    Resampling 10 right out of 10 gives no interval at all. So a proportion of 0 or 1 gets the
    exact binomial bound for the ``patients`` that it rests on.
    """
    value = float(draws[0])
    if not np.isfinite(value):
        return None
    low, high = np.quantile(draws[np.isfinite(draws)], [_TAIL, 1 - _TAIL]).tolist()
    if patients and value == 1:
        low = _TAIL ** (1 / patients)
    if patients and value == 0:
        high = 1 - _TAIL ** (1 / patients)
    return {"value": value, "low": min(low, value), "high": max(high, value)}
