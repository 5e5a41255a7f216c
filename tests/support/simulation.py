"""Simulated cohorts whose true figures are known, to count how often an interval holds them."""

from collections import Counter

import numpy as np
from scipy.special import expit
from scipy.stats import norm

from ovgpu.study.metrics import ClassificationMetrics, outline_figures
from ovgpu.study.predictions import Predictions

CLASSES = ("benign", "malignant")


def coverage(malignant, benign, *, auc=0.85, scans=1, spread=1.0, failed=0.0, trials=200):
    """The share of cohorts in which each figure's interval holds the truth, and its mean width.

    Scores are normal in each class, with ``spread`` as the malignant ones' deviation. A patient has
    1 to ``scans`` scans, which correlate at 0.8. A share of patients, ``failed``, get no score.
    """
    random, gap = np.random.default_rng(0), norm.ppf(auc) * np.hypot(1, spread)

    def cohort(sizes):
        truth = np.repeat([1, 0], sizes)
        patient = np.repeat(np.arange(len(truth)), random.integers(1, scans + 1, len(truth)))
        noise = random.normal(size=len(truth))[patient] * 0.8**0.5
        noise += random.normal(size=len(patient)) * 0.2**0.5
        score = np.where(truth[patient], gap + spread * noise, noise)
        risk = expit(gap * (score - gap / 2) + np.log(malignant / benign))
        lost = (random.random(len(truth)) < failed)[patient]
        dice = np.where(lost, 0, expit(2 + noise))
        return truth[patient], patient, np.where(lost, np.nan, risk), score > gap / 2, dice

    truth, _, risk, called, dice = cohort(
        np.array([malignant, benign]) * 400_000 // (malignant + benign)
    )
    scored = np.isfinite(risk)
    bins = np.minimum(risk[scored] * 10, 9).astype(int)
    true = {
        "auc": auc * (1 - failed) ** 2,
        "sensitivity": norm.cdf(gap / 2 / spread) * (1 - failed),
        "specificity": norm.cdf(gap / 2) * (1 - failed),
        "accuracy": (scored & (called == truth)).mean(),
        "ppv": truth[scored & called].mean(),
        "npv": 1 - truth[scored & ~called].mean(),
        "brier": np.nan_to_num((risk - truth) ** 2, nan=1).mean(),
        "calibration_error": abs(np.bincount(bins, (truth - risk)[scored])).sum() / scored.sum(),
        "dice": dice.mean(),
    }
    given, held, width = Counter(), Counter(), Counter()
    for seed in range(trials):
        truth, patient, risk, called, dice = cohort([malignant, benign])
        codes = np.where(np.isnan(risk), -1, called)
        predictions = Predictions(np.c_[1 - risk, risk], codes, codes > 1, np.zeros(len(risk)))
        metrics = ClassificationMetrics(
            np.array(CLASSES)[truth], patient, CLASSES, CLASSES[1], seed
        )
        found = metrics.report([predictions])
        found |= outline_figures(dice[None], np.ones((1, len(dice), 3)), patient, seed)
        for name in true.keys() & found.keys():
            given[name] += 1
            held[name] += found[name]["low"] <= true[name] <= found[name]["high"]
            width[name] += found[name]["high"] - found[name]["low"]
    return {name: (held[name] / given[name], width[name] / given[name]) for name in true}
