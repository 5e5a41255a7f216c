"""Train a classifier: select, tune, pick or average, calibrate, and set the operating point."""

from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import Device
from ovgpu.backend.fitting import fitting_device
from ovgpu.errors import OvgpuError
from ovgpu.learn.calibration import probabilities
from ovgpu.learn.classifier import Classifier
from ovgpu.learn.decision import UNCERTAIN, WHOLE_BAND, choose_positive, fit_decision
from ovgpu.learn.folds import inner_splits, patients_by_class
from ovgpu.learn.novelty import flag_radius
from ovgpu.learn.samples import Samples
from ovgpu.learn.selection import matches
from ovgpu.learn.settings import LearnSettings
from ovgpu.learn.skill import measure_skill
from ovgpu.learn.tuning import InnerFolds, TrainingSet, Trial

MAX_CLASSES = 50
_TUNING_PLANES = 1500
"""Kernel methods take quadratic time or worse, so the grid search uses this many rows."""
_FEW_PATIENTS = 5


def fit_classifier(
    samples: Samples,
    settings: LearnSettings,
    *,
    positive: str | None,
    device: Device = "cpu",
    seed: int = 0,
) -> Classifier:
    """Fit the workflow's classifier. ``positive`` may be None as for `choose_positive`."""
    return Training(samples, settings, positive, device, seed).classifier()


def check_labels(labels: NDArray[np.str_], groups: NDArray[Any]) -> list[str]:
    """Raise unless a classifier can be trained on these cases. Returns notes on rare classes."""
    patients = patients_by_class(labels, groups)
    if len(patients) > MAX_CLASSES:
        raise OvgpuError(
            f"the labels have {len(patients)} different values and the limit is {MAX_CLASSES}: "
            "name the column that holds the classes with --label"
        )
    if sum(count >= 2 for count in patients.values()) < 2:
        found = ", ".join(f"{label!r} has {n}" for label, n in patients.items()) or "there are none"
        raise OvgpuError(
            f"training needs two classes with a region in two patients or more each ({found}): "
            "add labelled scans"
        )
    return [
        f"only {count} patient{'s have' if count > 1 else ' has'} the label {label!r}: "
        "too few to learn it from, or a misspelling"
        for label, count in patients.items()
        if count < _FEW_PATIENTS
    ]


def _check_patterns(settings: LearnSettings, names: Sequence[str]) -> None:
    """Every pattern in a classifier's ``features`` must match one of the features computed."""
    for candidate in settings.classifiers:
        for pattern in candidate.features:
            if not matches(names, [pattern]).any():
                nearest = ", ".join(get_close_matches(pattern, names, cutoff=0))
                raise OvgpuError(
                    f"no feature matches {pattern!r} in the `features` of the classifier "
                    f"{candidate.title}: correct it, or add its family to the workflow's "
                    f"[features]. The nearest names are {nearest}"
                )


class Training:
    """Tunes all of a workflow's classifiers once, and builds a `Classifier` from any of them."""

    def __init__(
        self,
        samples: Samples,
        settings: LearnSettings,
        positive: str | None,
        device: Device,
        seed: int,
    ) -> None:
        # A label does not say which of a scan's lesions it is of, so it goes to the largest.
        samples = samples.take_rows(samples.finding == 0)
        samples = samples.take_cases(samples.planes > 0).thinned(settings.planes_per_case)
        self._notes = check_labels(samples.labels, samples.groups)
        self._positive = choose_positive(samples.labels, positive)
        _check_patterns(settings, samples.names)
        # No error, because a workflow may inherit the pattern and drop its features.
        self._notes += [
            f"no feature matches {pattern!r} in the selection's `without`"
            for pattern in settings.selection.without
            if not matches(samples.names, [pattern]).any()
        ]
        if settings.uncertain and UNCERTAIN in samples.labels:
            raise OvgpuError(f"the band's name {UNCERTAIN!r} is also a label: rename the label")
        if any(candidate.kind == "svm" for candidate in settings.classifiers):
            device, obstacle = fitting_device(device)
            self._notes += [obstacle] if obstacle else []
        self._samples, self._settings, self._seed = samples, settings, seed

        splits = inner_splits(samples.labels, samples.groups, settings.inner_folds, seed)
        if len({label for split in splits for label in samples.labels[split.test]}) < 2:
            raise OvgpuError("too few patients can be held out to calibrate on: add patients")

        @cache
        def folds(budget: int) -> InnerFolds:
            return InnerFolds(samples, splits, settings.selection, budget, device, seed)

        tuning = self._inner = folds(settings.max_planes)
        if len(samples.case) > _TUNING_PLANES:
            tuning = folds(min(_TUNING_PLANES, settings.max_planes))
        self._tried = {c.title: tuning.search(c) for c in settings.classifiers}
        self._tuned = {title: trials[0] for title, trials in self._tried.items()}
        self._full_size = dict(self._tuned) if tuning is self._inner else {}

        self._all = TrainingSet(
            samples.within(settings.max_planes), settings.selection, device, seed
        )
        self._patients = len(np.unique(samples.groups))
        self._mahalanobis = self._all.mahalanobis()
        self._radius = flag_radius(self._inner.distances(), self._patients)
        self._member = cache(lambda title: self._all.fit(self._tuned[title].recipe))

    def classifier(self, titles: Sequence[str] | None = None) -> Classifier:
        """The average of the named classifiers; by default, what the workflow asks for."""
        compared = list(self._tuned) if titles is None else titles
        if titles is None:
            titles = list(self._tuned)
            if self._settings.combine == "best":
                titles = [min(titles, key=lambda title: self._tuned[title].calibration.loss)]
        trials = [self._trial(title) for title in titles]
        # Each member's own calibration puts it on the scale of log odds before they are added.
        evidence = np.sum([trial.calibration.slope * trial.evidence for trial in trials], axis=0)
        slope, bias, _ = self._inner.calibrate(evidence)
        members = tuple(
            replace(self._member(title), weight=slope * t.calibration.slope)
            for title, t in zip(titles, trials, strict=True)
        )
        classes = tuple(np.unique(self._samples.labels).tolist())
        positive = None if self._positive is None else classes.index(self._positive)
        held_out = probabilities(slope * evidence + bias, self._patients)
        tried = [
            probabilities(t.calibration.slope * t.evidence + t.calibration.bias, self._patients)
            for title in compared
            for t in self._tried[title]
        ]
        skill = measure_skill(held_out, tried, self._inner.codes, self._inner.groups, self._seed)
        decision = fit_decision(held_out, self._inner.codes, positive, self._settings)
        if not skill["better_than_chance"]:
            decision = replace(decision, band=WHOLE_BAND)
        inputs = np.unique(np.concatenate([member.inputs for member in members]))
        return Classifier(
            classes=classes,
            positive=self._positive,
            features=self._all.names,
            scaler=self._all.scaler,
            members=members,
            bias=tuple(bias.tolist()),
            patients=self._patients,
            decision=decision,
            mahalanobis=self._mahalanobis,
            radius=self._radius,
            summary=self._summary(titles, [self._all.names[i] for i in inputs])
            | {"held_out": skill},
        )

    def _trial(self, title: str) -> Trial:
        """Held-out scores of full-size fits: the scale of a score depends on the training size."""
        if title not in self._full_size:
            self._full_size[title] = self._inner.run(self._tuned[title].recipe)
        return self._full_size[title]

    def _summary(self, titles: Sequence[str], features: Sequence[str]) -> dict[str, Any]:
        return {
            "cases": len(self._samples.labels),
            "patients": patients_by_class(self._samples.labels, self._samples.groups),
            "planes": len(self._all.scaled),
            "chosen": list(titles),
            "features": list(features),
            "tuned": {
                title: {
                    "parameters": trial.recipe.parameters,
                    "features": len(
                        self._all.inputs(trial.recipe.candidate.features)[: trial.recipe.width]
                    ),
                    "loss": trial.calibration.loss,
                }
                for title, trial in self._tuned.items()
            },
            "notes": self._notes,
        }
