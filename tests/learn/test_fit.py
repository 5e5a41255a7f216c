import json
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from ovgpu.errors import OvgpuError
from ovgpu.learn.classifier import Classifier
from ovgpu.learn.estimators import ESTIMATORS, SVM
from ovgpu.learn.fit import fit_classifier
from tests.learn.cohorts import TWO, cohort, learn, scores

THREE = ("cyst", "normal", "teratoma")
QUICK = {"extra-trees": {"trees": 5}, "elm": {"hidden": 5}, "lvq": {"epochs": 5}}
EVERY = [{"kind": kind, **QUICK.get(kind, {})} for kind in ESTIMATORS]


def fit(samples, *kinds, positive=None, device="cpu", **settings):
    return fit_classifier(samples, learn(*kinds, **settings), positive=positive, device=device)


def risks(classifier, samples):
    return np.array([score.probabilities[1] for score in scores(classifier, samples)])


def called(classifier, samples):
    return np.array([score.prediction for score in scores(classifier, samples)])


@pytest.fixture(scope="module")
def average():
    kinds = [*EVERY, {"kind": "knn", "metric": "cityblock"}]
    return fit(cohort(45, planes=2, classes=THREE), *kinds, combine="average", inner_folds=2)


@pytest.mark.parametrize("table", EVERY, ids=ESTIMATORS)
def test_each_kind_learns_and_is_never_certain_from_twenty_patients(table):
    classifier = fit(cohort(20, planes=3, features=2, gap=12), table)
    new = cohort(40, features=2, gap=12, seed=1)
    assert (called(classifier, new) == new.labels).mean() >= 0.9
    extreme = risks(classifier, replace(new, values=new.values * 1e3))
    assert 1 / 22 <= extreme.min() <= extreme.max() <= 21 / 22


def test_probabilities_approach_the_true_posterior():
    classifier, new = fit(cohort(800, features=2)), cohort(300, features=2, seed=1)
    # Unit Gaussians at 0 and 2 have the log odds 2x - 2.
    truth = 1 / (1 + np.exp(2 - 2 * new.values[:, 0]))
    assert np.abs(risks(classifier, new) - truth).mean() < 0.04


def test_alike_planes_with_random_labels_earn_no_confidence():
    classifier = fit(cohort(60, planes=10, gap=0), {"kind": "knn", "k": 1})
    assert np.abs(risks(classifier, cohort(50, gap=0, seed=1)) - 0.5).max() < 0.2


@pytest.mark.parametrize(("rule", "label"), [("sensitivity", TWO[1]), ("specificity", TWO[0])])
def test_a_target_is_met_on_new_cases(rule, label):
    classifier = fit(cohort(600, gap=1), operating_point=rule, target=0.9)
    new = cohort(1200, gap=1, seed=1)
    assert (called(classifier, new) == label)[new.labels == label].mean() == pytest.approx(
        0.9, abs=0.05
    )


def test_the_default_threshold_still_finds_a_rare_positive_class():
    samples = cohort(600, gap=1.5)
    rare = samples.take_cases((samples.labels == "benign") | (np.arange(600) < 60))
    new = cohort(400, gap=1.5, seed=1)
    assert (called(fit(rare), new) == "malignant")[new.labels == "malignant"].mean() > 0.65


def test_the_band_holds_the_asked_share_and_the_hardest_cases():
    new = cohort(600, seed=1)
    found = scores(fit(cohort(400), uncertain=0.2), new)
    unsure = np.array([score.prediction == "uncertain" for score in found])
    right = np.array([score.forced for score in found]) == new.labels
    assert unsure.mean() == pytest.approx(0.2, abs=0.06)
    assert right[~unsure].mean() > right[unsure].mean() + 0.15


def test_novelty_flags_one_in_a_hundred_and_all_that_is_foreign():
    classifier, new = fit(cohort(400, features=30)), cohort(1000, features=30, seed=1)
    assert 0.001 <= np.mean([score.novelty > 1 for score in scores(classifier, new)]) <= 0.025
    few = new.take_cases(np.arange(20))
    for values in (few.values + 4, few.values * np.nan):
        assert all(score.novelty > 1 for score in scores(classifier, replace(few, values=values)))


def test_a_plane_counts_by_its_area(average):
    rows = cohort(3, classes=THREE).values
    weighted = average.score_rows(rows[:2], np.array([200, 100]))
    repeated = average.score_rows(rows[[0, 0, 1]], np.ones(3))
    np.testing.assert_allclose(weighted.probabilities, repeated.probabilities)


@given(st.lists(st.floats(width=32), min_size=6, max_size=6))
def test_any_features_give_probabilities(average, row):
    score = average.score_rows(np.array([row]), np.ones(1))
    assert score.probabilities.sum() == pytest.approx(1, abs=1e-6)
    assert score.probabilities.min() > 0


def test_undefined_and_constant_features_are_tolerated():
    samples = cohort(gap=5)
    samples.values[:, 1], samples.values[:, 2], samples.values[::3, 3] = np.nan, 7, np.inf
    classifier = fit(samples)
    assert set(classifier.features) == {"f0", "f3", "f4", "f5"}
    assert (called(classifier, samples) == samples.labels).mean() > 0.9


def test_the_classifier_that_suits_the_data_is_picked():
    samples = cohort(200, features=2, gap=0)
    ring = replace(samples, labels=np.array(TWO)[(np.hypot(*samples.values.T) > 1.18) * 1])
    assert fit(ring, "discriminant", "svm").summary["chosen"] == ["svm-rbf"]


def test_features_can_be_left_out_and_an_idle_pattern_is_noted():
    classifier = fit(cohort(), "logistic", selection={"without": ["f[0-3]", "gabor_*"]})
    assert set(classifier.features) == {"f4", "f5"}
    (note,) = classifier.summary["notes"]
    assert "'gabor_*'" in note


def test_a_classifier_reads_only_its_own_features():
    table = {"kind": "logistic", "features": ["f[23]"]}
    assert set(fit(cohort(), table).summary["features"]) == {"f2", "f3"}
    for patterns in ("gabor_*", ["f2", "gabor_*"]):
        with pytest.raises(OvgpuError, match=r"no feature matches 'gabor_\*'.*logistic"):
            fit(cohort(), table | {"features": patterns})


def test_a_classifier_no_better_than_chance_calls_every_case_uncertain():
    noise, new = fit(cohort(60, gap=0)), cohort(40, gap=4, seed=1)
    reopened = Classifier.from_record(*noise.to_record())
    json.dumps(noise.to_record()[0], allow_nan=False)
    assert set(called(reopened, new)) == {"uncertain"}
    assert set(called(fit(cohort(60)), new)) == set(TWO)


def test_a_large_cohort_is_fitted_within_the_budget_of_planes():
    samples = cohort(700, planes=30)
    samples.labels[:4] = "rare"
    classifier = fit(samples, "ls-svm", max_planes=300)
    assert classifier.summary["planes"] <= 305
    assert classifier.classes == (*TWO, "rare")


@pytest.mark.parametrize("table", EVERY, ids=ESTIMATORS)
def test_two_patients_a_class_and_a_class_of_one_are_enough(table):
    classifier = fit(replace(cohort(5), labels=[*TWO, *TWO, "borderline"]), table)
    assert len(classifier.classes) == 3
    assert any("1 patient has the label 'borderline'" in n for n in classifier.summary["notes"])


@pytest.mark.parametrize(
    ("samples", "positive", "message"),
    [
        (cohort(3, planes=20), None, "'malignant' has 1"),
        (replace(cohort(), labels=["benign"] * 40), None, "two classes"),
        (cohort(classes=("a", "b")), None, "--positive"),
        (cohort(), "cancer", "none of the labels"),
        (replace(cohort(), values=np.ones((40, 6))), None, "same value"),
        (replace(cohort(60), labels=np.arange(60)), None, "60 different values"),
    ],
)
def test_what_cannot_be_learnt_is_explained(samples, positive, message):
    with pytest.raises(OvgpuError, match=message):
        fit(samples, positive=positive)


@pytest.mark.parametrize(
    "settings", [{"target": 0.9}, {"operating_point": "sensitivity"}, {"uncertain": 1}]
)
def test_contradictory_settings_are_refused(settings):
    with pytest.raises(ValidationError):
        learn(**settings)


def test_a_record_scores_alike_without_scikit_learn(average):
    document, arrays = average.to_record()
    rows = cohort(3, classes=THREE).values
    script = (
        "import pickle, sys; sys.modules['sklearn'] = None\n"
        "from ovgpu.learn.classifier import Classifier\n"
        "record, rows = pickle.load(sys.stdin.buffer)\n"
        "print(Classifier.from_record(*record).score_rows(rows, [1, 1, 1]).probabilities.tolist())"
    )
    sent = pickle.dumps(((json.loads(json.dumps(document)), arrays), rows))
    done = subprocess.run(
        [sys.executable, "-c", script], input=sent, capture_output=True, check=True
    )
    assert json.loads(done.stdout) == pytest.approx(
        average.score_rows(rows, [1, 1, 1]).probabilities
    )


def test_any_damaged_array_or_field_is_noticed(average):
    document, arrays = average.to_record()
    for name, array in arrays.items():
        for damaged in (array[None], np.full(array.shape, np.nan)):
            with pytest.raises(OvgpuError, match="damaged"):
                Classifier.from_record(document, arrays | {name: damaged})
    for change in ({"positive": "x"}, {"members": []}, {"radius": 0}, {"bias": [0, 0]}):
        with pytest.raises(OvgpuError, match="damaged"):
            Classifier.from_record(document | change, arrays)


def test_every_form_scores_alike_on_both_devices(average, gpu):
    samples = cohort(1, planes=5, seed=3)
    samples.values[2, 1] = np.nan
    (host,) = scores(average, samples)
    values = samples.values[:, [samples.names.index(name) for name in average.features]]
    device = average.score_rows(gpu.xp.asarray(values), samples.weight)
    np.testing.assert_allclose(device.plane_probabilities, host.plane_probabilities, atol=1e-6)
    assert (device.prediction, device.novelty) == (host.prediction, pytest.approx(host.novelty))


@pytest.mark.parametrize("kernel", ["linear", "cubic", "rbf"])
def test_the_svm_exported_from_cuml_has_a_margin_of_one(kernel, gpu, monkeypatch):
    pytest.importorskip("cuml")
    monkeypatch.setattr(
        "ovgpu.backend.fitting.import_module",
        lambda name: __import__(name, fromlist="_") if name.startswith("cuml") else None,
    )
    samples = cohort(45, gap=12, classes=THREE)
    rows = samples.values / 6
    fitted = SVM(kernel, C=1e4, device="gpu").fit(rows, samples.labels)
    # On separable classes, the nearest rows on either side of each boundary score +1 and -1.
    # The solver stops within 1e-3 of that.
    for name, values in zip(THREE, fitted.decision_function(rows).T, strict=True):
        own = samples.labels == name
        assert (values[own].min(), values[~own].max()) == pytest.approx((1, -1), abs=0.01)


def test_without_cuml_scikit_learn_fits_and_says_so(monkeypatch):
    monkeypatch.setitem(sys.modules, "cuml", None)
    classifier = fit(cohort(), "svm", device="gpu")
    assert "scikit-learn fits on the CPU" in classifier.summary["notes"][0]
