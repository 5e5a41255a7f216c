from typing import get_args

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import KernelDensity, KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from ovgpu.errors import OvgpuError
from ovgpu.learn.estimators import (
    ESTIMATORS,
    KNN,
    PNN,
    SVM,
    LeastSquaresSVM,
    LinearDiscriminant,
    PrunedELM,
)
from ovgpu.learn.estimators.elm import leave_one_out_errors
from ovgpu.learn.estimators.neighbours import lvq_epoch
from ovgpu.learn.settings import Neurons

QUICK = {"extra-trees": {"trees": 8}, "elm": {"hidden": 8}, "lvq": {"epochs": 10}}


def blobs(classes=2, rows=60, seed=0):
    y = np.arange(rows) % classes
    return np.random.default_rng(seed).normal(size=(rows, 4)) + 1.5 * np.eye(4)[y], y


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_passes_scikit_learns_checks(kind):
    check_estimator(ESTIMATORS[kind](**QUICK.get(kind, {})), on_skip=None)


@pytest.mark.parametrize(
    ("kernel", "options"),
    [
        ("rbf", {"kernel": "rbf"}),
        ("linear", {"kernel": "poly", "degree": 1}),
        ("quadratic", {"kernel": "poly", "degree": 2}),
        ("cubic", {"kernel": "poly", "degree": 3}),
    ],
)
def test_svm_equals_libsvm_on_new_rows(kernel, options):
    (X, y), (new, _) = blobs(3), blobs(seed=1)
    ours = SVM(kernel, C=2, gamma=0.8).fit(X, y).decision_function(new)
    for code in range(3):
        library = SVC(C=2, gamma=0.2, coef0=1, class_weight="balanced", **options).fit(X, y == code)
        np.testing.assert_allclose(ours[:, code], library.decision_function(new), atol=1e-9)


def test_least_squares_svm_solves_the_bordered_system():
    (X, y), (new, _) = blobs(), blobs(seed=1)
    system = np.ones((61, 61))
    system[0, 0], system[1:, 1:] = 0, rbf_kernel(X, gamma=0.25) + np.eye(60) / 5
    bias, *alpha = np.linalg.solve(system, np.r_[0, 2 * y - 1])
    ours = LeastSquaresSVM(C=5).fit(X, y).decision_function(new)
    np.testing.assert_allclose(ours, rbf_kernel(new, X, gamma=0.25) @ alpha + bias, atol=1e-9)


def test_discriminant_finds_fishers_direction():
    X, y = blobs()
    ours = LinearDiscriminant(ridge=1e-6).fit(X, y).decision_function(X)
    fisher = LinearDiscriminantAnalysis().fit(X, y).decision_function(X)
    assert np.corrcoef(ours, fisher)[0, 1] == pytest.approx(1)


@given(st.integers(0, 999), st.integers(1, 20), st.sampled_from(["euclidean", "cityblock"]))
def test_knn_equals_scikit_learn(seed, k, metric):
    (X, y), (new, _) = blobs(3, seed=seed), blobs(seed=seed + 1)
    expected = KNeighborsClassifier(k, metric=metric).fit(X, y).predict_proba(new)
    np.testing.assert_allclose(KNN(metric, k).fit(X, y).predict_proba(new), expected)


def test_neighbours_that_tie_share_the_last_place():
    fitted = KNN(k=2).fit([[0.0], [1.0], [-1.0], [5.0]], [0, 0, 1, 1])
    np.testing.assert_allclose(fitted.predict_proba([[0.0]]), [[0.75, 0.25]])


def test_pnn_is_the_ratio_of_parzen_densities():
    (X, y), (new, _) = blobs(), blobs(seed=1)
    densities = [
        np.exp(KernelDensity(bandwidth=1).fit(X[y == c]).score_samples(new)) for c in (0, 1)
    ]
    ours = PNN(sigma=0.5).fit(X, y).predict_proba(new)[:, 1]
    np.testing.assert_allclose(ours, densities[1] / sum(densities))


def test_lvq_pulls_the_right_prototype_and_pushes_the_wrong_one():
    points, rows = np.array([[0.0], [10.0]]), np.array([[2.0], [8.0]])
    lvq_epoch(points, 1, rows, np.array([0, 0]), np.array([0, 1]), 0.5)
    assert points.tolist() == [[1.0], [11.0]]


def test_allens_formula_equals_refitting_without_each_row():
    X, y = blobs(rows=15)
    expected = np.zeros(4)
    for count in range(1, 5):
        for row in range(15):
            others = np.arange(15) != row
            weights = np.linalg.lstsq(X[others, :count], y[others])[0]
            expected[count - 1] += (X[row, :count] @ weights - y[row]) ** 2
    np.testing.assert_allclose(leave_one_out_errors(X, y[:, None]), expected)


@pytest.mark.parametrize("neurons", get_args(Neurons))
def test_only_nonlinear_neurons_learn_a_ring(neurons):
    X = np.random.default_rng(0).normal(size=(400, 2))
    y = np.hypot(*X.T) > 1.18
    accuracy = PrunedELM(neurons, hidden=20).fit(X[:200], y[:200]).score(X[200:], y[200:])
    assert accuracy < 0.7 if neurons == "linear" else accuracy > 0.88


def test_elm_prunes_features_that_are_noise():
    X = np.random.default_rng(0).normal(size=(200, 30))
    weights = PrunedELM("linear").fit(X, X[:, 7] > 0).predictor_.arrays["weights"][:, 1]
    assert weights.argmax() == 7
    assert np.count_nonzero(weights) < 15


def test_an_export_that_disagrees_with_its_library_is_refused(monkeypatch):
    true = SVC.decision_function
    monkeypatch.setattr(SVC, "decision_function", lambda self, X: -true(self, X))
    with pytest.raises(OvgpuError, match="differ from the library"):
        SVM().fit(*blobs())
