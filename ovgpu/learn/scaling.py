"""Bring features to one scale, and fill in those that are undefined."""

from dataclasses import dataclass

import numpy as np

from ovgpu.backend import Array, backend_of
from ovgpu.learn.arrays import Arrays
from ovgpu.learn.samples import Floats, Indices

SHAPES = dict.fromkeys(("median", "spread", "mean", "deviation"), "f")


@dataclass(frozen=True, eq=False)
class Scaler:
    """Standardises ``asinh((x - median) / spread)``.

    That is linear for ordinary values and logarithmic in the tails, so a feature that spans
    decades, such as an area, cannot dominate a distance.
    """

    arrays: Arrays

    def __call__(self, values: Array) -> Array:
        xp, fitted = backend_of(values).xp, self.arrays.beside(values)
        compressed = xp.arcsinh((values - fitted["median"]) / fitted["spread"])
        return xp.where(
            xp.isfinite(compressed), (compressed - fitted["mean"]) / fitted["deviation"], 0.0
        )

    def take(self, columns: Indices) -> "Scaler":
        return Scaler(Arrays({name: array[columns] for name, array in self.arrays.items()}))


def varying(values: Floats) -> Indices:
    """The columns whose defined values differ by more than rounding."""
    known = np.isfinite(values)
    low = values.min(axis=0, where=known, initial=np.finfo(np.float32).max)
    high = values.max(axis=0, where=known, initial=np.finfo(np.float32).min)
    return np.flatnonzero(high - low > 1e-9 * np.abs(high) + 1e-12)


def fit_scaler(values: Floats) -> Scaler:
    """Fit to (rows, features), all of which must be `varying`."""
    values = np.where(np.isfinite(values), values, np.nan)
    # Sorting puts NaN last, and is many times quicker than `nanquantile`.
    last = np.isfinite(values).sum(axis=0) - 1
    ranks = np.rint(np.outer([0.16, 0.5, 0.84], last)).astype(np.intp)
    low, median, high = np.take_along_axis(np.sort(values, axis=0), ranks, axis=0)
    spread = np.maximum((high - low) / 2, 0.1 * np.nanstd(values, axis=0))
    compressed = np.arcsinh((values - median) / spread)
    moments = {"mean": np.nanmean(compressed, axis=0), "deviation": np.nanstd(compressed, axis=0)}
    return Scaler(Arrays({"median": median, "spread": spread, **moments}))
