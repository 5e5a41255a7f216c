"""First-order statistics, as IBSI defines them."""

import numpy as np

from ovgpu.backend import Array, backend_of
from ovgpu.backend.transfer import constant

_QUANTILES = np.array([0, 0.1, 0.25, 0.5, 0.75, 0.9, 1])


def ratio(numerator: Array, denominator: Array, otherwise: float = np.nan) -> Array:
    """The quotient, or ``otherwise`` where the denominator is zero."""
    xp = backend_of(denominator).xp
    zero = denominator == 0
    return xp.where(zero, otherwise, numerator / (denominator + zero))


def entropy(shares: Array) -> Array:
    """In bits, over the last axis."""
    return 0 - (shares * backend_of(shares).xp.log2(shares + (shares == 0))).sum(-1)


def quantiles(values: Array, counts: Array, fractions: Array) -> Array:
    """Linearly interpolated quantiles ``(len(fractions), n)`` of counted, ascending values."""
    xp = backend_of(counts).xp
    cumulative = counts.cumsum(-1)
    position = fractions[:, None] * xp.maximum(cumulative[:, -1] - 1, 0)
    ranks = xp.stack([xp.floor(position), xp.ceil(position)])
    index = (cumulative[:, :-1] <= ranks[..., None]).sum(-1, dtype=np.int32)
    below, above = xp.broadcast_to(values, counts.shape)[xp.arange(len(counts)), index]
    return below + (above - below) * (position - ranks[0])


def first_order(values: Array, counts: Array) -> dict[str, Array]:
    """Statistics of ``n`` regions in which ``values`` occur ``counts`` times.

    Both are float64 ``(n, k)``, or ``values`` is one row for all; values ascend. An empty region
    gives NaN. A flat one has no skewness, kurtosis or dispersion, so those are 0.
    """
    xp = backend_of(counts).xp
    total = counts.sum(-1)
    shares = counts / xp.maximum(total, 1)[:, None]
    low, p10, p25, median, p75, p90, high = quantiles(values, counts, constant(_QUANTILES, counts))

    mean = xp.where(low == high, low, (shares * values).sum(-1))
    deviation = values - mean[:, None]
    squared = shares * deviation * deviation
    cubed = squared * deviation
    variance = squared.sum(-1)
    energy = (counts * (values * values)).sum(-1)

    robust = counts * ((values >= p10[:, None]) & (values <= p90[:, None]))
    robust = robust / xp.maximum(robust.sum(-1, keepdims=True), 1)
    robust_mean = (robust * values).sum(-1, keepdims=True)

    features = {
        "stat_mean": mean,
        "stat_var": variance,
        "stat_skew": ratio(cubed.sum(-1), variance**1.5, 0),
        "stat_kurt": ratio((cubed * deviation).sum(-1), variance**2, 3) - 3,
        "stat_median": median,
        "stat_min": low,
        "stat_p10": p10,
        "stat_p90": p90,
        "stat_max": high,
        "stat_iqr": p75 - p25,
        "stat_range": high - low,
        "stat_mad": (shares * xp.abs(deviation)).sum(-1),
        "stat_rmad": (robust * xp.abs(values - robust_mean)).sum(-1),
        "stat_medad": (shares * xp.abs(values - median[:, None])).sum(-1),
        "stat_cov": xp.where(variance == 0, 0, ratio(xp.sqrt(variance), mean)),
        "stat_qcod": xp.where(p75 == p25, 0, ratio(p75 - p25, p75 + p25)),
        "stat_energy": energy,
        "stat_rms": xp.sqrt(ratio(energy, total)),
    }
    table = xp.where(total > 0, xp.stack(list(features.values())), np.nan)
    return dict(zip(features, table, strict=True))


def histogram_statistics(histograms: Array) -> dict[str, Array]:
    """`first_order` of histograms ``(n, k)`` over the values 0 to ``k - 1``."""
    values = backend_of(histograms).xp.arange(histograms.shape[1], dtype=np.float64)
    return first_order(values, histograms.astype(np.float64))
