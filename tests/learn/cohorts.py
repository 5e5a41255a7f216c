"""Synthetic tables of features whose truth is known."""

import numpy as np

from ovgpu.learn.samples import Samples
from ovgpu.learn.settings import LearnSettings

TWO = ("benign", "malignant")


def cohort(patients=40, *, planes=1, features=6, gap=2.0, classes=TWO, seed=0):
    """Class c lies ``gap`` standard deviations along feature c - 1; a case's planes are alike."""
    random = np.random.default_rng(seed)
    codes = np.arange(patients) % len(classes)
    centres = random.normal(size=(patients, features))
    centres[codes > 0, codes[codes > 0] - 1] += gap
    case = np.repeat(np.arange(patients), planes)
    values = centres[case] + random.normal(scale=0.05, size=(len(case), features))
    names = tuple(f"f{i}" for i in range(features))
    groups = [f"p{i}" for i in range(patients)]
    return Samples(names, values, case, np.full(len(case), 100), np.array(classes)[codes], groups)


def learn(*kinds, **settings):
    tables = [kind if isinstance(kind, dict) else {"kind": kind} for kind in kinds]
    return LearnSettings(classifiers=tables or [{"kind": "discriminant"}], **settings)


def scores(classifier, samples):
    values = samples.values[:, [samples.names.index(name) for name in classifier.features]]
    return [
        classifier.score_rows(values[rows], samples.weight[rows]) for rows in samples.rows_by_case()
    ]
