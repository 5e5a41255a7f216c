"""Cross-validation gives chance on noise."""

from dataclasses import replace

import numpy as np

from ovgpu.learn.folds import splits_of, stratified_group_folds
from ovgpu.study.metrics import ClassificationMetrics
from ovgpu.study.predictions import Predictions, run_fold
from tests.learn.cohorts import TWO, cohort, learn


def cross_validated(samples, splits, settings):
    found = Predictions.blank(len(samples.labels), 2)
    for split in splits:
        tested = run_fold(samples, split, settings, classes=TWO, positive="malignant")
        found.put(split.test, tested.headline)
    return ClassificationMetrics(samples.labels, samples.groups, TWO, "malignant").figures([found])


def test_random_labels_give_chance_by_patient_and_near_perfection_by_plane():
    samples, settings = cohort(80, planes=12, gap=0), learn({"kind": "knn", "k": 1}, inner_folds=2)
    honest = cross_validated(
        samples, splits_of(stratified_group_folds(samples.labels, samples.groups, 5, 0)), settings
    )
    assert honest["accuracy"]["low"] < 0.5 < honest["accuracy"]["high"]
    assert honest["auc"]["low"] < 0.5 < honest["auc"]["high"]

    each = np.arange(len(samples.case))
    planes = replace(samples, case=each, labels=samples.labels[samples.case], groups=each)
    leaky = cross_validated(
        planes, splits_of(stratified_group_folds(planes.labels, each, 5, 0)), settings
    )
    assert leaky["accuracy"]["value"] > 0.98


def test_selecting_among_hundreds_of_noise_features_gives_chance():
    samples = cohort(60, features=300, gap=0)
    settings = learn(selection={"p_value": 0.05, "mrmr": 10}, inner_folds=2)
    found = cross_validated(
        samples, splits_of(stratified_group_folds(samples.labels, samples.groups, 5, 0)), settings
    )
    assert found["auc"]["low"] < 0.5 < found["auc"]["high"]
