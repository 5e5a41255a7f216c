"""Classify each region from its planes' features."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import backend_of
from ovgpu.backend.transfer import constant
from ovgpu.features.extract import Table
from ovgpu.kernels.groups import Groups
from ovgpu.learn.classifier import Classifier
from ovgpu.pipeline.finding import Finding, Parcel


def classify(
    table: Table, findings: Sequence[Finding], classifiers: Mapping[str, Classifier], parcel: Parcel
) -> None:
    """``table`` holds the findings' planes in order. Each source of regions has its classifier."""
    backend = backend_of(table.values)
    xp, counts = backend.xp, [len(finding.planes) for finding in findings]
    padded = xp.concatenate([table.values, xp.full((len(table.values), 1), np.nan)], axis=1)
    for source, classifier in classifiers.items():
        chosen = [finding.source == source and finding.can_be_classified for finding in findings]
        if not any(chosen):
            continue
        own = [finding for finding, taken in zip(findings, chosen, strict=True) if taken]
        cases = Groups([len(finding.planes) for finding in own], backend)
        values = padded.take(xp.asarray(np.flatnonzero(np.repeat(chosen, counts))), axis=0)
        values = values.take(
            constant(feature_columns(table.names, classifier.features), values), axis=1
        )
        weights = xp.asarray(np.concatenate([finding.weights for finding in own]))
        scores, owners = classifier.score_cases(values, weights, cases), [f.arrays for f in own]
        for name, array in scores._asdict().items():
            parcel.add(name, array, owners, cases.counts if name.startswith("plane") else None)


@lru_cache(maxsize=32)
def feature_columns(names: tuple[str, ...], wanted: tuple[str, ...]) -> NDArray[np.intp]:
    """Where each wanted feature lies among ``names``; just past their end if it is missing."""
    column = {name: index for index, name in enumerate(names)}
    return np.array([column.get(name, len(names)) for name in wanted])
