"""Classify each region from its planes' features, and say what became of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import backend_of
from ovgpu.backend.transfer import constant
from ovgpu.case import Status
from ovgpu.features.extract import Table
from ovgpu.kernels.groups import Groups
from ovgpu.learn.classifier import Classifier, Scores
from ovgpu.pipeline.finding import Finding, Parcel, Source
from ovgpu.pipeline.measure import measurements


@dataclass(frozen=True, eq=False)
class Result:
    """What a model says of one scan."""

    status: Status
    message: str
    region: Source
    mask: NDArray[np.bool_] = field(repr=False)
    """The region on the scan's own grid."""
    measurements: dict[str, float | None]
    prediction: str | None = None
    probabilities: dict[str, float] = field(default_factory=dict)
    """By class; empty if there is no lesion or the model has no classifier."""
    margin: float | None = None
    """How far the probabilities lie from another prediction, in log odds."""
    novelty: float | None = None
    """Distance from the training scans. Over 1, the probabilities are not to be trusted."""
    planes: dict[str, NDArray[Any]] = field(default_factory=dict, repr=False)
    """The voting planes' rows of ``planes.parquet``, by column."""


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
        values = values.take(constant(_columns(table.names, classifier.features), values), axis=1)
        weights = xp.asarray(np.concatenate([finding.weights for finding in own]))
        scores, owners = classifier.score_cases(values, weights, cases), [f.arrays for f in own]
        for name, array in scores._asdict().items():
            parcel.add(name, array, owners, cases.counts if name.startswith("plane") else None)


def conclude(finding: Finding, classifiers: Mapping[str, Classifier], notes: list[str]) -> Result:
    """On the host, once the parcel is down. ``notes`` open the message."""

    def result(status: Status, **verdict: Any) -> Result:
        region = finding.source, finding.mask, measurements(finding)
        return Result(status, finding.message(*notes), *region, **verdict)

    if finding.is_empty or not classifiers:
        return result("no_lesion" if finding.is_empty else "ok")
    classifier = classifiers.get(finding.source)
    if classifier is None:
        notes.append(f"the model has no classifier for {finding.source} regions")
        return result("failed")
    if not finding.can_be_classified:
        notes.insert(0, "too little to classify")
        return result("failed")

    if (_columns(finding.names, classifier.features) == len(finding.names)).any():
        notes.append("the model's 3D features are missing and count as typical")
    score = classifier.verdict(Scores(*(finding.arrays[name] for name in Scores._fields)))
    if score.novelty > 1:
        notes.insert(0, "unlike the model's training scans, so its score is unreliable")
    columns = (f"p_{name}" for name in classifier.classes)
    by_plane = dict(zip(columns, score.plane_probabilities.T, strict=True))
    return result(
        "ok",
        prediction=score.prediction,
        probabilities=dict(zip(classifier.classes, score.probabilities.tolist(), strict=True)),
        margin=score.margin,
        novelty=score.novelty,
        planes=finding.plane_table(by_plane),
    )


@lru_cache(maxsize=32)
def _columns(names: tuple[str, ...], wanted: tuple[str, ...]) -> NDArray[np.intp]:
    """Where each wanted feature lies among ``names``; just past their end if it is missing."""
    column = {name: index for index, name in enumerate(names)}
    return np.array([column.get(name, len(names)) for name in wanted])
