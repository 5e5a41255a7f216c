"""What became of each finding, and from those, of its scan."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ovgpu.case import Cell, Status
from ovgpu.learn.classifier import Classifier, Score, Scores
from ovgpu.pipeline.classify import feature_columns
from ovgpu.pipeline.finding import Finding, Source, whole_mask
from ovgpu.pipeline.measure import measurements
from ovgpu.pipeline.rows import case_message, count_lesions, plane_table


@dataclass(frozen=True, eq=False)
class Result:
    """What a model says of one scan. Of several lesions, it describes the most suspicious."""

    status: Status
    message: str
    region: Source
    mask: NDArray[np.bool_] = field(repr=False)
    """All regions, on the scan's own grid."""
    measurements: dict[str, float | None]
    beam: str
    """The scan's axis along which depth grows."""
    lesions_found: int | None
    prediction: str | None = None
    probabilities: dict[str, float] = field(default_factory=dict)
    """By class; empty if there is no lesion or the model has no classifier."""
    margin: float | None = None
    """How far the probabilities lie from another prediction, in log odds."""
    novelty: float | None = None
    """Distance from the training scans. Over 1, the probabilities are not to be trusted."""
    planes: Mapping[str, NDArray[Any]] = field(default_factory=dict, repr=False)
    """The voting planes' rows of ``planes.parquet``, by column."""
    findings: list[dict[str, Cell]] = field(default_factory=list, repr=False)
    """A row of ``findings.csv`` for each region, the most suspicious first."""


class Verdict(NamedTuple):
    """What became of one finding."""

    finding: Finding
    status: Status
    notes: list[str]
    classes: tuple[str, ...] = ()
    score: Score | None = None
    suspicion: float = 0.0
    """See `Classifier.suspicion`."""

    @property
    def probabilities(self) -> dict[str, float]:
        shares = self.score.probabilities.tolist() if self.score else []
        return dict(zip(self.classes, shares, strict=True))


def judge(finding: Finding, classifiers: Mapping[str, Classifier], notes: list[str]) -> Verdict:
    """On the host, once the parcel is down."""
    if finding.is_empty or not classifiers:
        return Verdict(finding, "no_lesion" if finding.is_empty else "ok", notes)
    classifier = classifiers.get(finding.source)
    if classifier is None:
        lack = f"the model has no classifier for {finding.source} regions"
        return Verdict(finding, "failed", [*notes, lack])
    if not finding.can_be_classified:
        return Verdict(finding, "failed", ["too little to classify", *notes])

    if (feature_columns(finding.names, classifier.features) == len(finding.names)).any():
        notes = [*notes, "the model's 3D features are missing and count as typical"]
    score = classifier.verdict(Scores(*(finding.arrays[name] for name in Scores._fields)))
    if classifier.decision.abstains:
        notes = ["in training the classifier was no better than chance", *notes]
    if score.novelty > 1:
        notes = ["unlike the model's training scans, so its score is unreliable", *notes]
    return Verdict(finding, "ok", notes, classifier.classes, score, classifier.suspicion(score))


def conclude(verdicts: Sequence[Verdict]) -> Result:
    """A scan's result from its ranked verdicts."""
    findings, first = [verdict.finding for verdict in verdicts], verdicts[0]
    sizes = [measurements(finding) for finding in findings]
    rows: list[dict[str, Cell]] = [
        {"finding": number, "status": own.status, "message": "; ".join(own.notes)}
        | own.finding.position
        | score_columns(own)
        | size
        for number, (own, size) in enumerate(zip(verdicts, sizes, strict=True), 1)
        if not own.finding.is_empty
    ]
    scored = [(own.finding, own.score) for own in verdicts if own.score]
    columns = [f"p_{name}" for name in first.classes]
    by_plane = [dict(zip(columns, s.plane_probabilities.T, strict=True)) for _, s in scored]
    return Result(
        status=first.status,
        message=case_message(
            findings, first.notes, "most suspicious" if first.suspicion else "largest"
        ),
        region=first.finding.source,
        mask=whole_mask(findings),
        measurements=sizes[0],
        beam=str(first.finding.subject.beam),
        lesions_found=count_lesions(findings),
        prediction=first.score.prediction if first.score else None,
        probabilities=first.probabilities,
        margin=first.score.margin if first.score else None,
        novelty=first.score.novelty if first.score else None,
        planes=plane_table([finding for finding, _ in scored], by_plane) if scored else {},
        findings=rows,
    )


def score_columns(verdict: Verdict) -> dict[str, Cell]:
    if (score := verdict.score) is None:
        return {}
    shares = {f"p_{name}": share for name, share in verdict.probabilities.items()}
    return {
        "prediction": score.prediction,
        **shares,
        "margin": score.margin,
        "novelty": score.novelty,
    }
