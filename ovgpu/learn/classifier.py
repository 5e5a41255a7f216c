"""A trained classifier: plain arrays that score a case on either device."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import Array, backend_of
from ovgpu.backend.transfer import constant, download
from ovgpu.errors import OvgpuError
from ovgpu.kernels.groups import Groups
from ovgpu.learn import novelty, scaling
from ovgpu.learn.arrays import Arrays
from ovgpu.learn.calibration import probabilities
from ovgpu.learn.decision import UNCERTAIN, Decision
from ovgpu.learn.predictors import Predictor
from ovgpu.learn.samples import Floats, Indices


class Scores(NamedTuple):
    """A classifier's numbers for several cases, on their device."""

    probabilities: Array
    """(cases, classes)"""
    plane_probabilities: Array
    """(planes, classes)"""
    novelty: Array
    """(cases,)"""


@dataclass(frozen=True, eq=False)
class Score:
    """A classifier's output for one case. Arrays are on the host."""

    probabilities: Floats
    """(classes,)"""
    plane_probabilities: Floats
    """(planes, classes)"""
    prediction: str
    """A class, or ``uncertain`` inside the band."""
    forced: str
    """The class that the operating point gives if the band is ignored."""
    margin: float
    """How far the probabilities lie from another prediction, in log odds."""
    novelty: float
    """Distance from the training data; about 1% of cases like them exceed 1."""


@dataclass(frozen=True, eq=False)
class Member:
    """One predictor of an ensemble, the columns that it reads, and its weight in the logits."""

    predictor: Predictor
    inputs: Indices
    weight: float

    def evidence(self, scaled: Array) -> Array:
        return self.weight * self.predictor.evidence(scaled[:, constant(self.inputs, scaled)])


@dataclass(frozen=True, eq=False)
class Classifier:
    """Scales features, scores planes, pools them, calibrates and decides."""

    classes: tuple[str, ...]
    positive: str | None
    features: tuple[str, ...]
    """The input columns: the selected features, best first, then those for novelty alone."""
    scaler: scaling.Scaler
    members: tuple[Member, ...]
    bias: tuple[float, ...]
    patients: int
    """How many it was trained on, which bounds the probabilities."""
    decision: Decision
    mahalanobis: novelty.Mahalanobis
    radius: float
    """The Mahalanobis distance at which novelty is 1."""
    summary: Mapping[str, Any]
    """What training chose and why, as JSON. ``notes`` lists what the user should be told."""

    @cached_property
    def _bias(self) -> Floats:
        return np.array(self.bias, float)

    def score_cases(self, values: Array, weights: Array, cases: Groups) -> Scores:
        """``values`` is (planes, `features`), and ``weights`` each plane's region in pixels."""
        xp = cases.backend.xp
        scaled = self.scaler(values.astype(np.float64))
        # BLAS rounds a row by its place in the matrix, so a CPU multiplies case by case. Results
        # are then the same to the last bit, however the cases are divided among the workers.
        blocks = [scaled] if cases.backend.is_gpu else np.split(scaled, cases.edges[1:-1])
        evidence = [sum(member.evidence(block) for member in self.members) for block in blocks]
        logits = xp.concatenate(evidence) + constant(self._bias, values)
        totals = cases.sum(weights)[:, None]

        def pooled(rows: Array) -> Array:
            return cases.sum(rows * weights[:, None]) / totals

        distances = self.mahalanobis.distance(pooled(scaled), pooled(~xp.isfinite(values)))
        return Scores(
            probabilities(pooled(logits), self.patients),
            probabilities(logits, self.patients),
            distances / self.radius,
        )

    def verdict(self, scores: Scores) -> Score:
        """The decision for the one case that ``scores`` holds, on the host."""
        (shares,), planes, (distance,) = scores
        forced, margin = self.decide(shares)
        return Score(
            probabilities=shares,
            plane_probabilities=planes,
            prediction=UNCERTAIN if margin < self.decision.band else forced,
            margin=margin,
            forced=forced,
            novelty=float(distance),
        )

    def score_rows(self, values: Array, weight: Array) -> Score:
        """`score_cases` and `verdict` for the planes of one case."""
        backend = backend_of(values)
        scores = self.score_cases(
            values, backend.xp.asarray(weight), Groups([len(values)], backend)
        )
        return self.verdict(Scores(*download(scores)))

    def suspicion(self, score: Score) -> float:
        """What ranks a scan's lesions: the probability of the positive class, if there is one."""
        return float(score.probabilities[self.classes.index(self.positive)]) if self.positive else 0

    def decide(self, shares: Floats) -> tuple[str, float]:
        """The class for one case's probabilities, and its margin in log odds."""
        positive = None if self.positive is None else self.classes.index(self.positive)
        (code,), (margin,) = self.decision(shares[None], positive)
        return self.classes[code], float(margin)

    def to_record(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """A JSON document and named arrays, for the model file."""
        document = {
            "classes": list(self.classes),
            "positive": self.positive,
            "features": list(self.features),
            "members": [
                {
                    "form": member.predictor.form,
                    "constants": dict(member.predictor.constants),
                    "inputs": member.inputs.tolist(),
                    "weight": member.weight,
                }
                for member in self.members
            ],
            "bias": list(self.bias),
            "patients": self.patients,
            "decision": asdict(self.decision),
            "radius": self.radius,
            "summary": dict(self.summary),
        }
        parts = {"scaler": self.scaler.arrays, "cloud": self.mahalanobis.arrays}
        parts |= {f"member{i}": member.predictor.arrays for i, member in enumerate(self.members)}
        return document, {f"{p}.{k}": v for p, arrays in parts.items() for k, v in arrays.items()}

    @classmethod
    def from_record(
        cls, document: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]
    ) -> "Classifier":
        """The inverse of `to_record`. A record whose parts do not fit together is an error."""

        def part(name: str) -> Arrays:
            split = ((key.partition("."), array) for key, array in arrays.items())
            return Arrays({key: array for (owner, _, key), array in split if owner == name})

        try:
            members = tuple(
                Member(
                    Predictor(m["form"], part(f"member{i}"), m["constants"]),
                    np.array(m["inputs"], np.intp),
                    m["weight"],
                )
                for i, m in enumerate(document["members"])
            )
            classifier = cls(
                classes=tuple(document["classes"]),
                positive=document["positive"],
                features=tuple(document["features"]),
                scaler=scaling.Scaler(part("scaler")),
                members=members,
                bias=tuple(document["bias"]),
                patients=document["patients"],
                decision=Decision(**document["decision"]),
                mahalanobis=novelty.Mahalanobis(part("cloud")),
                radius=document["radius"],
                summary=dict(document["summary"]),
            )
            classifier._check()
        except (LookupError, TypeError, ValueError, ArithmeticError) as error:
            raise OvgpuError(f"its classifier is damaged ({error}): train it again") from error
        return classifier

    def _check(self) -> None:
        self.scaler.arrays.check(scaling.SHAPES, f=len(self.features))
        self.mahalanobis.arrays.check(novelty.SHAPES, f=len(self.features))
        for member in self.members:
            member.predictor.check(len(member.inputs), len(self.classes))
        # Score one row, so that a bad constant fails on loading and not in the middle of a run.
        with np.errstate(all="raise", under="ignore"):
            trial = self.score_rows(self.scaler.arrays["median"][None], np.ones(1))
        if not (trial.probabilities > 0).all() or not trial.novelty >= 0:
            raise ValueError("it gives no probabilities")
