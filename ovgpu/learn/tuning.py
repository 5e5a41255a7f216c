"""Cross-validation inside the training set, from which everything is tuned and calibrated."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ovgpu.backend import Device
from ovgpu.errors import OvgpuError
from ovgpu.learn.calibration import Calibration, calibrate
from ovgpu.learn.classifier import Member
from ovgpu.learn.estimators import make_estimator
from ovgpu.learn.folds import Split, patients_by_class
from ovgpu.learn.novelty import Mahalanobis, fit_mahalanobis
from ovgpu.learn.samples import Floats, Indices, Samples, pool
from ovgpu.learn.selection import matches, prepare
from ovgpu.learn.settings import Candidate, Selection
from ovgpu.planes import evenly


class Recipe(NamedTuple):
    """One point of a classifier's grid."""

    candidate: Candidate
    parameters: dict[str, Any]
    width: int
    """The most features that it reads, from the top of the ranking."""


class Trial(NamedTuple):
    """How a recipe did on the held-out cases."""

    recipe: Recipe
    evidence: Floats
    calibration: Calibration


class TrainingSet:
    """Samples that are scaled and ranked, ready for any recipe."""

    def __init__(self, samples: Samples, selection: Selection, device: Device, seed: int) -> None:
        self.samples, self.device, self.seed = samples, device, seed
        self.columns, self.selected, self.scaler = prepare(samples, selection)
        self.names = tuple(samples.names[column] for column in self.columns)
        self.scaled = self.scale(samples)

    def scale(self, samples: Samples) -> Floats:
        return self.scaler(samples.values[:, self.columns])

    def inputs(self, patterns: Sequence[str]) -> Indices:
        """The selected features that match, best first; if none was selected, all that match."""
        matching = np.flatnonzero(matches(self.names, patterns))
        if not len(matching):
            raise OvgpuError(
                f"no feature that varies among the training scans matches {list(patterns)}: "
                "correct `features` in the workflow's [[learn.classifiers]]"
            )
        return matching[matching < self.selected] if matching[0] < self.selected else matching

    def fit(self, recipe: Recipe) -> Member:
        estimator = make_estimator(recipe.candidate.kind, recipe.parameters, self.device, self.seed)
        inputs = self.inputs(recipe.candidate.features)[: recipe.width]
        rows = np.arange(len(self.scaled))
        if estimator.needs_independent_rows:
            rows = np.concatenate([evenly(own, 1) for own in self.samples.rows_by_case()])
        estimator.fit(
            self.scaled[np.ix_(rows, inputs)], self.samples.labels[self.samples.case[rows]]
        )
        return Member(estimator.predictor_, inputs, 1.0)

    def mahalanobis(self) -> Mahalanobis:
        defined = np.isfinite(self.samples.values[:, self.columns])
        return fit_mahalanobis(self.scaled, defined, self.samples.weight, self.samples.case)


@dataclass(frozen=True)
class _Fold:
    train: TrainingSet
    test: Samples
    scaled: Floats


class InnerFolds:
    """Folds of the training cases, each with its own scaling and selection."""

    def __init__(
        self,
        samples: Samples,
        splits: Sequence[Split],
        selection: Selection,
        budget: int,
        device: Device,
        seed: int,
    ) -> None:
        self._folds = []
        for split in splits:
            train = samples.take_cases(split.train).within(budget)
            training = TrainingSet(train, selection, device, seed)
            test = samples.take_cases(split.test)
            test = test.thinned(max(1, budget // len(test.labels)))
            self._folds.append(_Fold(training, test, training.scale(test)))
        self._counts = sorted(selection.mrmr or [len(samples.names)])
        codes = np.unique(samples.labels, return_inverse=True)[1]
        held_out = np.concatenate([split.test for split in splits])
        self.groups = samples.groups[held_out]
        self.codes = codes[held_out]
        """The class of each held-out case, in the order of every result."""
        self.patients = np.array([*patients_by_class(samples.labels, samples.groups).values()])

    def recipes(self, candidate: Candidate) -> list[Recipe]:
        """The candidate's grid. Of feature counts that cover all its inputs, only one is kept."""
        most = max(len(fold.train.inputs(candidate.features)) for fold in self._folds)
        counts = [n for n in self._counts if n < most] + [n for n in self._counts if n >= most][:1]
        return [Recipe(candidate, point, n) for n in counts for point in candidate.grid()]

    def run(self, recipe: Recipe) -> Trial:
        pooled = []
        for fold in self._folds:
            evidence = fold.train.fit(recipe).evidence(fold.scaled)
            pooled.append(pool(evidence, fold.test.weight, fold.test.case))
        held_out = np.concatenate(pooled)
        return Trial(recipe, held_out, self.calibrate(held_out))

    def search(self, candidate: Candidate) -> list[Trial]:
        """A trial of each recipe, with the lowest calibrated cross-entropy first."""
        return sorted(map(self.run, self.recipes(candidate)), key=lambda t: t.calibration.loss)

    def calibrate(self, evidence: Floats) -> Calibration:
        return calibrate(evidence, self.codes, self.patients)

    def distances(self) -> Floats:
        """How far each held-out case lies from its fold's training cases."""
        found = []
        for fold in self._folds:
            defined = np.isfinite(fold.test.values[:, fold.train.columns])
            mahalanobis = fold.train.mahalanobis()
            found.append(
                mahalanobis.distance(
                    *(
                        pool(rows, fold.test.weight, fold.test.case)
                        for rows in (fold.scaled, ~defined)
                    )
                )
            )
        return np.concatenate(found)
