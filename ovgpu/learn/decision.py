"""From probabilities to a prediction: the positive class, the operating point and the band."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from ovgpu.errors import OvgpuError
from ovgpu.learn.samples import Floats, Indices
from ovgpu.learn.settings import LearnSettings

UNCERTAIN = "uncertain"
WHOLE_BAND = 1e9
"""A band wider than any margin, so that every case is uncertain. JSON has no infinity."""


def choose_positive(labels: Iterable[str], requested: str | None) -> str | None:
    """The class that sensitivity refers to. Only more than two classes may go without one."""
    classes = sorted({str(label) for label in labels})
    wanted = "malignant" if requested is None else requested
    if wanted in classes:
        return wanted
    alike = [label for label in classes if label.casefold() == wanted.strip().casefold()]
    if len(alike) == 1:
        return alike[0]
    listed = ", ".join(map(repr, classes[:12]))
    if requested is not None:
        raise OvgpuError(f"--positive {requested!r} is none of the labels: choose from {listed}")
    if len(classes) == 2:
        raise OvgpuError(
            f"neither label ({listed}) is 'malignant': name the one to detect with --positive"
        )
    return None


@dataclass(frozen=True)
class Decision:
    """Predicts the positive class from ``threshold`` up; with no threshold, the likeliest class."""

    threshold: float | None = None
    band: float = 0.0
    """A case whose margin, in log odds, is below this is uncertain."""

    @property
    def abstains(self) -> bool:
        """Whether every case is uncertain, as for a classifier no better than chance."""
        return self.band >= WHOLE_BAND

    def __call__(self, probabilities: Floats, positive: int | None) -> tuple[Indices, Floats]:
        """Each case's class, and the margin by which it was chosen."""
        if self.threshold is None or positive is None:
            second, first = np.sort(probabilities, axis=1)[:, -2:].T
            return probabilities.argmax(axis=1), np.log(first / second)
        share = probabilities[:, positive]
        rest = np.where(np.arange(probabilities.shape[1]) == positive, -1, probabilities)
        margin = np.log(share * (1 - self.threshold) / ((1 - share) * self.threshold))
        return np.where(share >= self.threshold, positive, rest.argmax(axis=1)), np.abs(margin)


def fit_decision(
    held_out: Floats, codes: Indices, positive: int | None, settings: LearnSettings
) -> Decision:
    """Choose the operating point and band from the training cases' held-out probabilities."""
    decision = Decision(_threshold(held_out, codes, positive, settings))
    if not settings.uncertain:
        return decision
    margins = decision(held_out, positive)[1]
    return replace(decision, band=float(np.quantile(margins, settings.uncertain)))


def _threshold(
    held_out: Floats, codes: Indices, positive: int | None, settings: LearnSettings
) -> float | None:
    if settings.target is None:
        if held_out.shape[1] > 2:
            return None
        # On calibrated probabilities, sensitivity plus specificity peaks at the prevalence.
        # That threshold varies far less than Youden's point on a small cohort's ROC curve.
        balanced = settings.operating_point == "balanced"
        return float(held_out[:, positive].mean()) if balanced else 0.5
    if positive is None or positive not in codes:
        raise OvgpuError(
            f"a target {settings.operating_point} needs a positive class with two patients or "
            "more: name one with --positive"
        )
    # Conformal quantile: a new case falls before the k-th of n sorted cases with probability
    # k / (n + 1).
    if settings.operating_point == "sensitivity":
        ordered = np.sort(held_out[codes == positive, positive])[::-1]
    else:
        ordered = np.nextafter(np.sort(held_out[codes != positive, positive]), 1)
    return float(ordered[min(int(np.ceil(settings.target * (len(ordered) + 1))), len(ordered)) - 1])
