"""How good predictions and outlines are. A case that got no score counts as wrong."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ovgpu.features.statistics import ratio
from ovgpu.learn.samples import Floats, Indices
from ovgpu.planes import evenly
from ovgpu.study.bootstrap import TAIL, Bootstrap, Estimate, defined_mean
from ovgpu.study.predictions import Predictions

Flags = NDArray[np.bool_]
Measure = Callable[[Predictions], Floats]
"""Gives a figure for each resample."""
_BINS = 10
_ROC_POINTS = 300


def auc(weights: Floats, scores: Floats, is_positive: Flags) -> Floats:
    """The probability that a positive case outranks a negative one, a tie counting half."""
    positives, negatives = _by_score(weights, scores, is_positive)
    beaten = negatives.cumsum(axis=1) - negatives / 2
    return ratio((positives * beaten).sum(axis=1), positives.sum(1) * negatives.sum(1))


def _by_score(weights: Floats, scores: Floats, is_positive: Flags) -> tuple[Floats, Floats]:
    """The weight of positive and of negative cases at each distinct score, lowest first."""
    scores = np.where(np.isnan(scores), np.where(is_positive, -1, 2), scores)
    order = np.argsort(scores)
    starts = np.unique(scores[order], return_index=True)[1]
    ordered = weights[:, order]
    positives = np.add.reduceat(ordered * is_positive[order], starts, axis=1)
    return positives, np.add.reduceat(ordered, starts, axis=1) - positives


class ClassificationMetrics:
    """Figures with intervals. All classifiers share the true labels and the bootstrap resamples.

    Each method takes the predictions of every repeat, and averages its figures over them.
    """

    def __init__(
        self,
        labels: NDArray[np.str_],
        groups: NDArray[Any],
        classes: Sequence[str],
        positive: str | None,
        seed: int = 0,
    ) -> None:
        self._classes = list(classes)
        self._truth = np.array([self._classes.index(label) for label in labels])
        self._positive = None if positive is None else self._classes.index(positive)
        self._bootstrap = Bootstrap(groups, seed)

    def figures(self, repeats: Sequence[Predictions]) -> dict[str, Estimate]:
        """The figures of one row in the table of classifiers."""
        found = {"accuracy": self._share(repeats, self._is_right, self._all)}
        if self._positive is not None:
            found = self._of_class(repeats, self._positive) | found
        if len(self._classes) > 2:
            present = np.unique(self._truth)
            rarest = min((self._truth == code for code in present), key=self._bootstrap.patients)
            # One patient changes her own class's AUC, and the others' by about as much in all.
            each = [self._draws(repeats, partial(self._auc, code)) for code in present]
            found["auc"] = self._bootstrap.estimate(
                defined_mean(each), rarest, 2 / len(self._classes)
            )
        found["brier"] = self._bootstrap.estimate(self._draws(repeats, self._brier))
        return _defined(found)

    def report(self, repeats: Sequence[Predictions]) -> dict[str, Any]:
        """`figures`, and the detail behind them. Curves and counts pool the repeats."""
        pooled = Predictions.joined(repeats)
        truth = np.tile(self._truth, len(repeats))
        size = len(self._classes)
        confusion = np.zeros((size, size + 1), int)
        np.add.at(confusion, (truth, pooled.codes), 1)
        further = {
            "calibration_error": self._calibration_error(repeats),
            "scored_accuracy": self._share(repeats, self._is_right, lambda p: p.codes >= 0),
        }
        if pooled.uncertain.any():
            further |= {
                "uncertain_share": self._share(repeats, lambda p: p.uncertain, self._all),
                "certain_accuracy": self._share(repeats, self._is_right, lambda p: ~p.uncertain),
            }
        curves = range(size) if size > 2 else [self._positive]
        return {
            **self.figures(repeats),
            **_defined(further),
            "per_class": {
                name: {"cases": int((self._truth == code).sum())}
                | _defined(self._of_class(repeats, code))
                for code, name in enumerate(self._classes)
                if size > 2
            },
            "confusion": {
                "true": self._classes,
                "predicted": [*self._classes, "no score"],
                "counts": confusion.tolist(),
            },
            "roc": {
                self._classes[code]: _roc(pooled.probabilities[:, code], truth == code)
                for code in curves
                if code is not None and 0 < (truth == code).sum() < len(truth)
            },
            "calibration": _calibration_bins(*self._claims(pooled, truth)),
        }

    def _of_class(self, repeats: Sequence[Predictions], code: int) -> dict[str, Estimate | None]:
        own = self._truth == code

        def called(p: Predictions) -> Flags:
            return p.codes == code

        def cleared(p: Predictions) -> Flags:
            return (p.codes != code) & (p.codes >= 0)

        rarer = min(own, ~own, key=self._bootstrap.patients)
        return {
            "auc": self._bootstrap.estimate(self._draws(repeats, partial(self._auc, code)), rarer),
            "sensitivity": self._share(repeats, called, lambda p: own),
            "specificity": self._share(repeats, cleared, lambda p: ~own),
            "ppv": self._share(repeats, lambda p: own, called),
            "npv": self._share(repeats, lambda p: ~own, cleared),
        }

    def _draws(self, repeats: Sequence[Predictions], measure: Measure) -> Floats:
        return defined_mean([measure(predictions) for predictions in repeats])

    def _share(
        self,
        repeats: Sequence[Predictions],
        hits: Callable[[Predictions], Flags],
        among: Callable[[Predictions], Flags],
    ) -> Estimate | None:
        draws = self._draws(repeats, lambda p: self._bootstrap.mean(hits(p), among(p)))
        return self._bootstrap.estimate(draws, np.mean([among(p) for p in repeats], axis=0))

    def _all(self, predictions: Predictions) -> Flags:
        return np.ones(len(predictions.codes), bool)

    def _is_right(self, predictions: Predictions) -> Flags:
        return predictions.codes == self._truth

    def _auc(self, code: int, predictions: Predictions) -> Floats:
        return auc(self._bootstrap.weights, predictions.probabilities[:, code], self._truth == code)

    def _brier(self, predictions: Predictions) -> Floats:
        """Half the squared error summed over classes: the usual score for two, and 1 at worst."""
        errors = predictions.probabilities - np.eye(len(self._classes))[self._truth]
        return self._bootstrap.mean(np.nan_to_num((errors**2).sum(axis=1) / 2, nan=1))

    def _claims(self, predictions: Predictions, truth: Indices) -> tuple[Floats, Flags]:
        """The positive class's probability, or else the highest, and whether it came true."""
        claimed = np.nan_to_num(predictions.probabilities).argmax(axis=1)
        if self._positive is not None:
            claimed[:] = self._positive
        return predictions.probabilities[np.arange(len(truth)), claimed], claimed == truth

    def _calibration_error(self, repeats: Sequence[Predictions]) -> Estimate | None:
        """Noise alone makes every bin's gap non-zero, so percentiles would never include 0.

        By the triangle inequality, the figure's error is at most the sum of the gaps' errors.
        """
        weights, errors, noises = self._bootstrap.weights, [], []
        for predictions in repeats:
            claimed, happened = self._claims(predictions, self._truth)
            members = _bins(claimed)
            sums = weights @ (members * np.nan_to_num(happened - claimed)[:, None])
            gaps = ratio(sums, (weights @ members.sum(axis=1))[:, None])
            errors.append(np.abs(gaps).sum(axis=1))
            noises.append(np.abs(gaps - gaps[0]).sum(axis=1))
        scored = np.mean([p.codes >= 0 for p in repeats], axis=0)
        found = self._bootstrap.estimate(defined_mean(errors), scored)
        if found:
            noise = float(np.quantile(defined_mean(noises)[1:], 1 - TAIL))
            noise += 1 / self._bootstrap.patients(scored)  # What one more patient could change.
            found["low"] = max(0.0, min(found["low"], found["value"] - noise))
        return found


def outline_figures(
    dice: Floats, overlaps: Floats, groups: NDArray[Any], seed: int = 0
) -> dict[str, Estimate]:
    """Mean Dice of (repeats, cases), and IoU pooled over all pixels.

    ``overlaps`` (repeats, cases, 3) counts pixels in both masks, in the first and in the second.
    """
    bootstrap = Bootstrap(groups, seed)
    both, first, second = overlaps.mean(axis=0).T
    union = first + second - both
    iou = ratio(bootstrap.weights @ both, bootstrap.weights @ union)
    return _defined(
        {
            "dice": bootstrap.estimate(bootstrap.mean(dice.mean(axis=0))),
            "pooled_iou": bootstrap.estimate(iou, union),
        }
    )


def _defined(figures: dict[str, Estimate | None]) -> dict[str, Estimate]:
    return {name: figure for name, figure in figures.items() if figure is not None}


def _roc(scores: Floats, is_positive: Flags) -> dict[str, list[float]]:
    positives, negatives = _by_score(np.ones((1, len(scores))), scores, is_positive)
    last = positives.shape[1]
    kept = np.union1d(evenly(np.arange(last + 1), _ROC_POINTS), [0, last])
    return {
        name: (np.r_[0, counts[0, ::-1].cumsum()] / counts.sum())[kept].round(4).tolist()
        for name, counts in (("false_positive_rate", negatives), ("sensitivity", positives))
    }


def _bins(claimed: Floats) -> Flags:
    """(cases, bins) membership of equal bins; a case with no score is in none."""
    return np.minimum(np.floor(claimed * _BINS), _BINS - 1)[:, None] == np.arange(_BINS)


def _calibration_bins(claimed: Floats, happened: Flags) -> list[dict[str, float]]:
    return [
        {
            "predicted": float(claimed[members].mean()),
            "observed": float(happened[members].mean()),
            "cases": int(members.sum()),
        }
        for members in _bins(claimed).T
        if members.any()
    ]
