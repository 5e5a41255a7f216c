"""Choose features: among variants, by t-test, and by mRMR-MIQ."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import fdtrc, xlogy

from ovgpu.errors import OvgpuError
from ovgpu.learn.samples import Floats, Indices, Samples, pool
from ovgpu.learn.scaling import Scaler, fit_scaler, varying
from ovgpu.learn.settings import Selection


class Preparation(NamedTuple):
    """What is learnt about the features before any classifier sees them."""

    columns: Indices
    """The usable columns of the samples: the selected ones, best first, then the others."""
    selected: int
    scaler: Scaler


def matches(names: Sequence[str], patterns: Sequence[str]) -> NDArray[np.bool_]:
    """Which names match one of the patterns, in which ``*`` and ``?`` work as in a shell."""
    return np.array([any(fnmatchcase(name, pattern) for pattern in patterns) for name in names])


def prepare(samples: Samples, selection: Selection) -> Preparation:
    """Fit scaling and selection to training samples, in which every case has rows."""
    wanted = ~matches(samples.names, selection.without)
    columns = np.intersect1d(varying(samples.values), np.flatnonzero(wanted))
    if not len(columns):
        raise OvgpuError(
            "every feature has the same value in all training scans: "
            "check that the scans differ and that their regions are not blank"
        )
    scaler = fit_scaler(samples.values[:, columns])
    scaled = scaler(samples.values[:, columns])
    codes = np.unique(samples.labels, return_inverse=True)[1]

    # A patient's planes are not independent, so the test takes one mean per patient and class.
    patient = np.unique(samples.groups, return_inverse=True)[1]
    _, first, unit = np.unique(patient * len(codes) + codes, return_index=True, return_inverse=True)
    ratio, p_value = anova(pool(scaled, samples.weight, unit[samples.case]), codes[first])

    kept = _best_variant([samples.names[column] for column in columns], ratio)
    ranking = kept[np.argsort(-ratio[kept], kind="stable")]
    if selection.p_value is not None:
        ranking = ranking[: max(1, int((p_value[kept] < selection.p_value).sum()))]
    if selection.mrmr is not None:
        ranking = ranking[mrmr(scaled[:, ranking], codes[samples.case], max(selection.mrmr))]
    order = np.concatenate([ranking, np.setdiff1d(kept, ranking)])
    return Preparation(columns[order], len(ranking), scaler.take(order))


def anova(values: Floats, codes: Indices) -> tuple[Floats, Floats]:
    """Each column's F ratio and p-value; for two classes, Student's t squared and its p-value.

    Unlike SciPy's and scikit-learn's, it stays finite where a class does not vary.
    """
    means = pool(values, np.ones(len(codes)), codes)
    between, within = len(means) - 1, max(len(codes) - len(means), 1)
    explained = ((means[codes] - values.mean(axis=0)) ** 2).sum(axis=0) / between
    residual = ((values - means[codes]) ** 2).sum(axis=0) / within
    ratio = explained / (residual + 1e-12)
    return ratio, fdtrc(between, within, ratio)


def _best_variant(names: Sequence[str], ratio: Floats) -> Indices:
    """The plain features, and those of the variant that separates the classes best."""
    variant = np.array([name.partition("@")[2] for name in names])
    rivals = sorted(set(variant) - {""})
    best = max(rivals, key=lambda rival: ratio[variant == rival].sum(), default="")
    return np.flatnonzero((variant == "") | (variant == best))


def mutual_information(first: Indices, second: Indices) -> Floats:
    """In nats, between each column of ``first`` and the vector ``second``, both of small codes."""
    shape = (first.shape[1], first.max() + 1, second.max() + 1)
    cell = (np.arange(shape[0]) * shape[1] + first) * shape[2] + second[:, None]
    joint = np.bincount(cell.ravel(), minlength=np.prod(shape)).reshape(shape) / len(second)
    margins = (joint.reshape(shape[0], -1), joint.sum(axis=1), joint.sum(axis=2))
    both, one, other = (xlogy(p, p).sum(axis=1) for p in margins)
    return both - one - other


def mrmr(scaled: Floats, codes: Indices, count: int) -> Indices:
    """Rank standardised features by relevance divided by mean redundancy (the MIQ form).

    Each feature is discretised into three bins, at its mean +- half a standard deviation.
    """
    states = np.digitize(scaled, [-0.5, 0.5])
    relevance = mutual_information(states, codes)
    chosen = [int(relevance.argmax())]
    redundancy = np.zeros_like(relevance)
    while len(chosen) < min(count, len(relevance)):
        redundancy += mutual_information(states, states[:, chosen[-1]])
        # The constant stops a noise feature from winning through a redundancy near zero.
        quotient = relevance / (redundancy / len(chosen) + 0.01)
        quotient[chosen] = -np.inf
        chosen.append(int(quotient.argmax()))
    return np.array(chosen)
