"""Whether a classifier ranks held-out patients better than chance."""

from collections.abc import Sequence
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from ovgpu.learn.samples import Floats, Indices, pool

SIGNIFICANCE = 0.025
"""One-sided. Folds share training data, which a permutation of their results cannot imitate, so
more useless classifiers pass than this."""
_PERMUTATIONS = 999


class Skill(TypedDict):
    auc: float
    """Over patients; with more than two classes, the mean of each against the rest."""
    p_value: float
    better_than_chance: bool


def measure_skill(
    held_out: Floats, tried: Sequence[Floats], codes: Indices, groups: NDArray[Any], seed: int
) -> Skill:
    """The AUC of ``held_out`` probabilities (cases, classes), and a permutation test of it.

    ``tried`` holds the probabilities of every grid point that tuning compared. The best of many
    looks good by luck, so the AUC is compared with the highest that any of them reaches on
    shuffled labels (Westfall and Young's max-T correction).
    """
    from scipy.stats import rankdata

    # A patient's cases are not independent, so the test takes one mean per patient and class.
    patient = np.unique(groups, return_inverse=True)[1]
    _, first, unit = np.unique(
        np.c_[patient, codes], return_index=True, return_inverse=True, axis=0
    )
    means = [pool(each, np.ones(len(codes)), unit) for each in (held_out, *tried)]
    ranks = rankdata(np.round(means, 12), axis=1)

    truth = codes[first]
    random = np.random.default_rng(seed)
    labellings = np.stack([truth, *(random.permutation(truth) for _ in range(_PERMUTATIONS))])
    present, sizes = np.unique(truth, return_counts=True)
    # Mann and Whitney's U from rank sums, as (labellings, classifiers).
    aucs = np.zeros((len(labellings), len(means)))
    for code, size in zip(present, sizes, strict=True):
        wins = (labellings == code) @ ranks[:, :, code].T - size * (size + 1) / 2
        aucs += wins / (size * (len(truth) - size) * len(present))
    auc = float(aucs[0, 0])
    p_value = float((aucs.max(axis=1) >= auc - 1e-9).mean())
    return {"auc": auc, "p_value": p_value, "better_than_chance": p_value <= SIGNIFICANCE}
