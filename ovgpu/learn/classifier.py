"""A trained classifier: plain arrays that score a case on either device."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import Array, backend_of, to_host
from ovgpu.errors import OvgpuError
from ovgpu.learn import novelty, scaling
from ovgpu.learn.arrays import Arrays
from ovgpu.learn.calibration import probabilities
from ovgpu.learn.decision import UNCERTAIN, Decision
from ovgpu.learn.predictors import Predictor
from ovgpu.learn.samples import Floats, Indices, pool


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
        inputs = backend_of(scaled).xp.asarray(self.inputs)
        return self.weight * self.predictor.evidence(scaled[:, inputs])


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

    def score(self, features: Mapping[str, Array], weight: Array) -> Score:
        """Score one case from each feature's value and the region's pixels, both a plane."""
        absent = [name for name in self.features if name not in features]
        if absent:
            raise OvgpuError(f"the model needs the feature {absent[0]!r}: train it again")
        columns = [features[name] for name in self.features]
        return self.score_rows(backend_of(columns[0]).xp.stack(columns, axis=1), weight)

    def score_rows(self, values: Array, weight: Array) -> Score:
        """`score` for a matrix (planes, `features`)."""
        xp = backend_of(values).xp
        weight = to_host(weight).astype(float)
        case = np.zeros(len(weight), np.intp)

        scaled = self.scaler(values.astype(xp.float64))
        evidence = [member.evidence(scaled) for member in self.members]
        logits = to_host(sum(evidence[1:], evidence[0])) + self.bias
        pooled = probabilities(pool(logits, weight, case), self.patients)
        forced, margin = self.decide(pooled[0])
        defined = to_host(xp.isfinite(values))
        (distance,) = self.mahalanobis.distance(to_host(scaled), defined, weight, case)
        return Score(
            probabilities=pooled[0],
            plane_probabilities=probabilities(logits, self.patients),
            prediction=UNCERTAIN if margin < self.decision.band else forced,
            margin=margin,
            forced=forced,
            novelty=float(distance / self.radius),
        )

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
