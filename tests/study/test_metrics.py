import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn import metrics as reference

from ovgpu.study.metrics import ClassificationMetrics, auc, outline_figures
from ovgpu.study.predictions import Predictions
from tests.learn.cohorts import TWO
from tests.support.simulation import coverage


def predictions(risks, threshold=0.5):
    risks = np.array(risks, float)
    codes = np.where(np.isnan(risks), -1, risks >= threshold)
    return Predictions(np.c_[1 - risks, risks], codes, codes > 1, np.zeros(len(risks)))


def metrics_of(truth, groups=None):
    groups = np.arange(len(truth)) if groups is None else groups
    return ClassificationMetrics(np.array(TWO)[truth], groups, TWO, "malignant")


@given(st.integers(0, 999))
def test_weighted_auc_with_ties_equals_scikit_learns(seed):
    random = np.random.default_rng(seed)
    scores, truth = random.integers(6, size=30) / 5, np.arange(30) % 3 == 0
    weights = random.integers(1, 4, size=(2, 30)).astype(float)
    expected = [reference.roc_auc_score(truth, scores, sample_weight=row) for row in weights]
    np.testing.assert_allclose(auc(weights, scores, truth), expected)


def test_figures_by_hand_with_unscored_cases_counted_wrong():
    found = metrics_of([1, 1, 1, 1, 0, 0, 0, 0, 0]).report(
        [predictions([0.95, 0.75, 0.25, np.nan, 0.05, 0.05, 0.55, 0.35, np.nan])]
    )
    squares = 0.05**2 * 3 + 0.25**2 + 0.75**2 + 0.55**2 + 0.35**2 + 2
    expected = {
        "auc": (4 + 4 + 2 + 0) / 20,
        "accuracy": 5 / 9,
        "scored_accuracy": 5 / 7,
        "sensitivity": 2 / 4,
        "specificity": 3 / 5,
        "ppv": 2 / 3,
        "npv": 3 / 4,
        "brier": squares / 9,
        "calibration_error": (0.05 + 0.25 + 0.75 + 0.1 + 0.55 + 0.35) / 7,
    }
    assert {name: found[name]["value"] for name in expected} == pytest.approx(expected)
    assert found["confusion"]["counts"] == [[3, 1, 1], [1, 2, 1]]
    assert np.trapezoid(*reversed(found["roc"]["malignant"].values())) == pytest.approx(0.5)


def test_more_classes_agree_with_scikit_learn():
    classes, truth = ["a", "b", "c"], np.arange(60) % 3
    shares = np.random.default_rng(0).dirichlet([1, 1, 1], 60)
    called = Predictions(shares, shares.argmax(axis=1), np.zeros(60, bool), np.zeros(60))
    found = ClassificationMetrics(np.array(classes)[truth], np.arange(60), classes, None).report(
        [called]
    )
    assert found["auc"]["value"] == pytest.approx(
        reference.roc_auc_score(truth, shares, multi_class="ovr")
    )
    ppv, sensitivity, *_ = reference.precision_recall_fscore_support(truth, called.codes)
    for name, expected in (("ppv", ppv), ("sensitivity", sensitivity)):
        assert [found["per_class"][c][name]["value"] for c in classes] == pytest.approx(expected)
    assert "sensitivity" not in found


def test_intervals_count_patients_and_not_cases():
    truth, risks = (
        np.arange(100) % 2,
        np.where(np.arange(100) < 80, np.arange(100) % 2, 1 - np.arange(100) % 2),
    )
    repeated = metrics_of(truth.repeat(10), np.arange(100).repeat(10))
    found = repeated.figures([predictions(risks.repeat(10))])["accuracy"]
    # Clopper and Pearson's limits for 80 of 100.
    assert (found["low"], found["high"]) == pytest.approx((0.708, 0.873), abs=0.01)


def test_a_perfect_score_on_few_patients_keeps_a_wide_interval():
    found = metrics_of([0] * 10 + [1] * 10).figures([predictions([0.1] * 10 + [0.9] * 10)])
    # Clopper and Pearson's limit for 10 of 10.
    assert found["sensitivity"] == pytest.approx({"value": 1, "low": 0.6915, "high": 1}, abs=0.02)


@given(st.integers(1, 30), st.floats(0, 1))
def test_a_proportion_gets_the_exact_binomial_interval(patients, share):
    hits = round(share * patients)
    called = predictions([0.9] * hits + [0.1] * (patients - hits))
    found = metrics_of([1] * patients).figures([called])["sensitivity"]
    exact = binomtest(hits, patients).proportion_ci()
    assert (found["low"], found["high"]) == pytest.approx(exact, abs=0.03)


def test_one_malignant_case_says_next_to_nothing_about_the_auc():
    risks = [*np.linspace(0, 1, 21), 0.92]
    found = metrics_of([0] * 21 + [1]).figures([predictions(risks)])["auc"]
    assert found["value"] == pytest.approx(19 / 21)
    assert found["low"] < 0.05


@pytest.mark.parametrize(
    ("sizes", "design"),
    [((1, 20), {}), ((3, 20), {"scans": 5}), ((5, 15), {"spread": 3, "failed": 0.1})],
    ids=str,
)
def test_intervals_hold_the_truth_with_few_patients_in_a_class(sizes, design):
    # 100 trials of a true 95% give under 89 once in 250 times.
    assert min(held for held, _ in coverage(*sizes, **design, trials=100).values()) >= 0.89


def test_figures_that_one_class_cannot_give_are_left_out():
    found = metrics_of([0, 0, 0]).report([predictions([0.1, 0.2, 0.3])])
    assert found["specificity"]["value"] == 1
    assert not {"auc", "sensitivity", "ppv"} & set(found)


def test_dice_is_a_mean_of_cases_and_iou_is_pooled():
    overlaps = np.array([[[1, 2, 2], [90, 100, 100]]], float)
    found = outline_figures(np.array([[0.5, 0.9]]), overlaps, np.arange(2))
    assert (found["dice"]["value"], found["pooled_iou"]["value"]) == pytest.approx((0.7, 91 / 113))
