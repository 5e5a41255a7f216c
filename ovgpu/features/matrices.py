"""IBSI's co-occurrence and run-length features (Zwanenburg et al., arXiv:1612.07003).

Both functions take marginals ``(n, direction, level)`` and return values ``(n, direction)``.
A matrix with nothing in it gives NaN.
"""

from functools import cache

import numpy as np

from ovgpu.backend import Array, backend_of
from ovgpu.backend.transfer import constant
from ovgpu.features.statistics import entropy, ratio
from ovgpu.kernels.marginals import Marginals


@cache
def _weights(levels: int) -> tuple[Array, Array]:
    """Columns of the functions of grey level, and of level difference, that features average."""
    gap, level = np.arange(levels), np.arange(1, levels + 1)
    of_level = [level**0, level, level**2, 1 / level**2]
    of_gap = [gap, gap**2, ratio(1, gap**2, 0)]
    of_gap += [1 / (1 + (gap / scale) ** power) for power in (1, 2) for scale in (1, levels)]
    return np.column_stack(of_level), np.column_stack(of_gap)


def _means(shares: Array, weights: Array) -> Array:
    """The mean of each column of ``weights``, along the result's first axis."""
    return (shares @ weights).transpose(2, 0, 1)


def _variance(shares: Array, values: Array, mean: Array) -> Array:
    return (shares * (values - mean[..., None]) ** 2).sum(-1)


def cooccurrence_features(sums: Marginals) -> dict[str, Array]:
    xp, levels = backend_of(sums.pairs).xp, sums.pairs.shape[-1]
    of_level, of_gap = (constant(table, sums.pairs) for table in _weights(levels))
    level_sum = xp.arange(2, 2 * levels + 2, dtype=np.float64)

    total = sums.pairs.sum(-1)
    total = xp.where(total > 0, total, np.nan)
    by_level, by_gap = sums.pairs / total[..., None], sums.differences / total[..., None]
    by_sum = xp.concatenate([sums.low_sums, sums.high_sums], axis=-1) / total[..., None]

    mean = _means(by_level, of_level)[1]
    variance = _variance(by_level, of_level[:, 1], mean)
    mean_gap, contrast, inverse_variance, *inverses = _means(by_gap, of_gap)
    covariance = variance - contrast / 2
    centred_sum = level_sum - 2 * mean[..., None]
    tendencies = by_sum * centred_sum * centred_sum
    shades = tendencies * centred_sum
    tendency = tendencies.sum(-1)

    level_entropy = entropy(by_level)
    joint_entropy = xp.maximum(xp.log2(total) - sums.pair_logs.sum(-1) / total, 0)
    # HXY1 and HXY2 both equal twice the marginal entropy, since the matrix is symmetric.
    information = 2 * level_entropy - joint_entropy
    # The square root below would blow rounding error up to 1e-7.
    information = information * (information > 1e-12)

    return {
        "cm_joint_max": sums.largest.max(-1) / total,
        "cm_joint_avg": mean,
        "cm_joint_var": variance,
        "cm_joint_entr": joint_entropy,
        "cm_diff_avg": mean_gap,
        "cm_diff_var": _variance(by_gap, of_gap[:, 0], mean_gap),
        "cm_diff_entr": entropy(by_gap),
        "cm_sum_avg": 2 * mean,
        "cm_sum_var": tendency,
        "cm_sum_entr": entropy(by_sum),
        "cm_energy": sums.squares.sum(-1) / total**2,
        "cm_contrast": contrast,
        "cm_dissimilarity": mean_gap,
        "cm_inv_diff": inverses[0],
        "cm_inv_diff_norm": inverses[1],
        "cm_inv_diff_mom": inverses[2],
        "cm_inv_diff_mom_norm": inverses[3],
        "cm_inv_var": inverse_variance,
        "cm_corr": ratio(covariance, variance, 1),
        "cm_auto_corr": covariance + mean**2,
        "cm_clust_tend": tendency,
        "cm_clust_shade": shades.sum(-1),
        "cm_clust_prom": (shades * centred_sum).sum(-1),
        "cm_info_corr1": ratio(0 - information, level_entropy, 0),
        "cm_info_corr2": xp.sqrt(1 - xp.exp(-2 * information)),
    }


def run_length_features(sums: Marginals) -> dict[str, Array]:
    xp = backend_of(sums.runs).xp
    of_level = constant(_weights(sums.runs.shape[-1])[0], sums.runs)

    total = sums.runs.sum(-1)
    total = xp.where(total > 0, total, np.nan)
    by_level = sums.runs / total[..., None]
    _, mean_level, high, low = _means(by_level, of_level)
    short, _, short_high, short_low = _means(sums.short, of_level) / total
    long, _, long_high, long_low = _means(sums.long, of_level) / total
    mean_length = sums.pixels.sum(-1) / total
    level_uniformity = (by_level * by_level).sum(-1)
    length_uniformity = sums.length_squares.sum(-1) / total

    return {
        "rlm_sre": short,
        "rlm_lre": long,
        "rlm_lgre": low,
        "rlm_hgre": high,
        "rlm_srlge": short_low,
        "rlm_srhge": short_high,
        "rlm_lrlge": long_low,
        "rlm_lrhge": long_high,
        "rlm_glnu": level_uniformity * total,
        "rlm_glnu_norm": level_uniformity,
        "rlm_rlnu": length_uniformity,
        "rlm_rlnu_norm": length_uniformity / total,
        "rlm_r_perc": 1 / mean_length,
        "rlm_gl_var": _variance(by_level, of_level[:, 1], mean_level),
        "rlm_rl_var": xp.maximum(long - mean_length**2, 0),
        "rlm_rl_entr": xp.maximum(xp.log2(total) - sums.run_logs.sum(-1) / total, 0),
    }
