"""IBSI's co-occurrence and run-length features (Zwanenburg et al., arXiv:1612.07003).

Every function takes the marginals of any number of matrices and returns one value for each.
A matrix with nothing in it gives NaN.
"""

import numpy as np

from ovgpu.backend import Array, backend_of
from ovgpu.features.statistics import entropy, ratio
from ovgpu.kernels.marginals import Marginals


def _mean(shares: Array, values: Array) -> Array:
    return (shares * values).sum(-1)


def cooccurrence_features(sums: Marginals) -> dict[str, Array]:
    xp = backend_of(sums.pairs).xp
    levels = sums.pairs.shape[-1]
    gap = xp.arange(levels, dtype=np.float64)
    level, level_sum = gap + 1, xp.arange(2, 2 * levels + 2, dtype=np.float64)

    total = sums.pairs.sum(-1)
    total = xp.where(total > 0, total, np.nan)
    by_level, by_gap = sums.pairs / total[..., None], sums.differences / total[..., None]
    by_sum = xp.concatenate([sums.low_sums, sums.high_sums], axis=-1) / total[..., None]

    mean = _mean(by_level, level)
    variance = _mean(by_level, (level - mean[..., None]) ** 2)
    mean_gap, contrast = _mean(by_gap, gap), _mean(by_gap, gap**2)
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
        "cm_diff_var": _mean(by_gap, (gap - mean_gap[..., None]) ** 2),
        "cm_diff_entr": entropy(by_gap),
        "cm_sum_avg": 2 * mean,
        "cm_sum_var": tendency,
        "cm_sum_entr": entropy(by_sum),
        "cm_energy": sums.squares.sum(-1) / total**2,
        "cm_contrast": contrast,
        "cm_dissimilarity": mean_gap,
        "cm_inv_diff": _mean(by_gap, 1 / (1 + gap)),
        "cm_inv_diff_norm": _mean(by_gap, 1 / (1 + gap / levels)),
        "cm_inv_diff_mom": _mean(by_gap, 1 / (1 + gap**2)),
        "cm_inv_diff_mom_norm": _mean(by_gap, 1 / (1 + (gap / levels) ** 2)),
        "cm_inv_var": _mean(by_gap[..., 1:], 1 / gap[1:] ** 2),
        "cm_corr": ratio(covariance, variance, 1),
        "cm_auto_corr": covariance + mean**2,
        "cm_clust_tend": tendency,
        "cm_clust_shade": shades.sum(-1),
        "cm_clust_prom": _mean(shades, centred_sum),
        "cm_info_corr1": ratio(0 - information, level_entropy, 0),
        "cm_info_corr2": xp.sqrt(1 - xp.exp(-2 * information)),
    }


def run_length_features(sums: Marginals) -> dict[str, Array]:
    xp = backend_of(sums.runs).xp
    level = xp.arange(1, sums.runs.shape[-1] + 1, dtype=np.float64)
    high, low = level**2, 1 / level**2

    total = sums.runs.sum(-1)
    total = xp.where(total > 0, total, np.nan)
    by_level, short, long = (s / total[..., None] for s in (sums.runs, sums.short, sums.long))
    mean_length = sums.pixels.sum(-1) / total
    long_emphasis = long.sum(-1)
    level_uniformity = _mean(by_level, by_level)
    length_uniformity = sums.length_squares.sum(-1) / total

    return {
        "rlm_sre": short.sum(-1),
        "rlm_lre": long_emphasis,
        "rlm_lgre": _mean(by_level, low),
        "rlm_hgre": _mean(by_level, high),
        "rlm_srlge": _mean(short, low),
        "rlm_srhge": _mean(short, high),
        "rlm_lrlge": _mean(long, low),
        "rlm_lrhge": _mean(long, high),
        "rlm_glnu": level_uniformity * total,
        "rlm_glnu_norm": level_uniformity,
        "rlm_rlnu": length_uniformity,
        "rlm_rlnu_norm": length_uniformity / total,
        "rlm_r_perc": 1 / mean_length,
        "rlm_gl_var": _mean(by_level, (level - _mean(by_level, level)[..., None]) ** 2),
        "rlm_rl_var": xp.maximum(long_emphasis - mean_length**2, 0),
        "rlm_rl_entr": xp.maximum(xp.log2(total) - sums.run_logs.sum(-1) / total, 0),
    }
