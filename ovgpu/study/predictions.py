"""Predictions for cases that a classifier was not trained on."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import Device
from ovgpu.learn.classifier import Classifier
from ovgpu.learn.decision import UNCERTAIN
from ovgpu.learn.fit import Training
from ovgpu.learn.folds import Split
from ovgpu.learn.samples import Floats, Indices, Samples
from ovgpu.learn.settings import LearnSettings


@dataclass(frozen=True, eq=False)
class Predictions:
    """One entry per case. One that could not be scored has the code -1 and NaN elsewhere."""

    probabilities: Floats
    codes: Indices
    """The class at the operating point, whether or not the case is in the band."""
    uncertain: NDArray[np.bool_]
    novelty: Floats

    @classmethod
    def blank(cls, cases: int, classes: int) -> "Predictions":
        nothing = np.full((cases, classes), np.nan)
        return cls(nothing, np.full(cases, -1), np.zeros(cases, bool), np.full(cases, np.nan))

    @classmethod
    def joined(cls, parts: Sequence["Predictions"]) -> "Predictions":
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def take(self, cases: NDArray[Any]) -> "Predictions":
        return Predictions(*(getattr(self, field.name)[cases] for field in fields(self)))

    def put(self, cases: Indices, part: "Predictions") -> None:
        for field in fields(self):
            getattr(self, field.name)[cases] = getattr(part, field.name)

    def columns(self, classes: Sequence[str]) -> dict[str, list[Any]]:
        """As in the table that `score` writes."""
        called = np.where(self.uncertain, UNCERTAIN, np.array(classes)[self.codes])
        names = ["prediction", *(f"p_{name}" for name in classes), "novelty"]
        values = [called, *self.probabilities.T, self.novelty]
        return {
            name: np.ma.masked_array(column, self.codes < 0).tolist()
            for name, column in zip(names, values, strict=True)
        }


def predict(classifier: Classifier, samples: Samples, classes: Sequence[str]) -> Predictions:
    """Score each case that has a region, by its most suspicious lesion.

    A class that training never saw gets probability 0.
    """
    found = Predictions.blank(len(samples.labels), len(classes))
    known = [classes.index(name) for name in classifier.classes]
    values = samples.values[:, [samples.names.index(name) for name in classifier.features]]
    for case, rows in enumerate(samples.rows_by_case()):
        if samples.weight[rows].any():
            lesions = (rows[samples.finding[rows] == n] for n in np.unique(samples.finding[rows]))
            scores = (classifier.score_rows(values[own], samples.weight[own]) for own in lesions)
            score = max(scores, key=classifier.suspicion)
            found.probabilities[case] = 0
            found.probabilities[case, known] = score.probabilities
            found.codes[case] = classes.index(score.forced)
            found.uncertain[case] = score.prediction != score.forced
            found.novelty[case] = score.novelty
    return found


class Tested(NamedTuple):
    """One fold's test cases, as predicted by what was fitted to its training cases alone."""

    headline: Predictions
    """By the classifier that `train` would have made."""
    rivals: dict[str, Predictions]
    """By each of the workflow's classifiers."""
    summary: dict[str, Any]


def run_fold(
    samples: Samples,
    split: Split,
    settings: LearnSettings,
    *,
    classes: Sequence[str],
    positive: str | None,
    device: Device = "cpu",
    seed: int = 0,
) -> Tested:
    train, test = samples.take_cases(split.train), samples.take_cases(split.test)
    if len(classes) > 2 and positive not in train.labels[train.case]:
        # All positive patients are in the test fold: train without them, and count them wrong.
        seen = np.unique(train.labels[train.case]).tolist()
        positive = seen[0] if len(seen) == 2 else None
    training = Training(train, settings, positive, device, seed)
    chosen = training.classifier()
    titles = [candidate.title for candidate in settings.classifiers]
    return Tested(
        predict(chosen, test, classes),
        {title: predict(training.classifier([title]), test, classes) for title in titles},
        {**chosen.summary, "threshold": chosen.decision.threshold},
    )
