"""Split cases into training and test sets without ever splitting a patient."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ovgpu.learn.samples import Indices


class Split(NamedTuple):
    """Indices of cases."""

    train: Indices
    test: Indices


def patients_by_class(labels: NDArray[np.str_], groups: NDArray[Any]) -> dict[str, int]:
    return {str(label): len(np.unique(groups[labels == label])) for label in np.unique(labels)}


def _strata(labels: NDArray[np.str_], groups: NDArray[Any]) -> tuple[Indices, Indices]:
    """Each case's patient, numbered from 0, and each patient's rarest class."""
    patient = np.unique(groups, return_inverse=True)[1]
    _, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    rarity = np.argsort(np.argsort(sizes, kind="stable"))
    stratum = np.full(patient.max() + 1, len(sizes))
    np.minimum.at(stratum, patient, rarity[codes])
    return patient, stratum


def stratified_group_folds(
    labels: NDArray[np.str_], groups: NDArray[Any], folds: int, seed: int
) -> Indices:
    """Each case's fold. Each class's patients are shuffled and assigned to folds in turn."""
    patient, stratum = _strata(labels, groups)
    order = np.lexsort((np.random.default_rng(seed).random(len(stratum)), stratum))
    return np.argsort(order)[patient] % folds


def splits_of(fold: NDArray[Any]) -> list[Split]:
    return [Split(np.flatnonzero(fold != f), np.flatnonzero(fold == f)) for f in np.unique(fold)]


def leave_one_out(labels: NDArray[np.str_], groups: NDArray[Any], seed: int) -> Iterator[Split]:
    """Test each patient in turn, and train without one patient of every other class too.

    Plain leave-one-out shifts the training prevalence away from the tested class, so that a
    useless classifier gets an AUC near 0 instead of 0.5.
    """
    patient, stratum = _strata(labels, groups)
    random = np.random.default_rng(seed)
    members = [np.flatnonzero(stratum == s) for s in np.unique(stratum)]
    for tested in range(len(stratum)):
        spared = [random.choice(m) for m in members if len(m) > 2 and tested not in m]
        train = ~np.isin(patient, [tested, *spared])
        yield Split(np.flatnonzero(train), np.flatnonzero(patient == tested))


def inner_splits(
    labels: NDArray[np.str_], groups: NDArray[Any], folds: int, seed: int
) -> list[Split]:
    """Folds for tuning. Patients stay in training if it would otherwise lack their class."""
    splits = []
    for train, test in splits_of(stratified_group_folds(labels, groups, folds, seed)):
        needed = groups[test][~np.isin(labels[test], labels[train])]
        stays = np.isin(groups[test], needed)
        if not stays.all():
            splits.append(Split(np.union1d(train, test[stays]), test[~stays]))
    return splits
