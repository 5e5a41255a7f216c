"""The classifiers as scikit-learn estimators. Each leaves its plain arrays in ``predictor_``.

They expect standardised features.
"""

from collections.abc import Mapping
from typing import Any

from ovgpu.backend import Device
from ovgpu.learn.estimators.base import ArrayClassifier
from ovgpu.learn.estimators.elm import PrunedELM
from ovgpu.learn.estimators.kernel import SVM, LeastSquaresSVM
from ovgpu.learn.estimators.neighbours import KNN, LVQ, PNN
from ovgpu.learn.estimators.parametric import LinearDiscriminant, Logistic, NaiveBayes
from ovgpu.learn.estimators.trees import DecisionTree, ExtraTrees

ESTIMATORS: dict[str, type[ArrayClassifier]] = {
    "svm": SVM,
    "ls-svm": LeastSquaresSVM,
    "knn": KNN,
    "discriminant": LinearDiscriminant,
    "logistic": Logistic,
    "elm": PrunedELM,
    "pnn": PNN,
    "tree": DecisionTree,
    "extra-trees": ExtraTrees,
    "naive-bayes": NaiveBayes,
    "lvq": LVQ,
}


def make_estimator(
    kind: str, parameters: Mapping[str, Any], device: Device, seed: int
) -> ArrayClassifier:
    estimator = ESTIMATORS[kind](**parameters)
    shared = {"device": device, "random_state": seed}
    return estimator.set_params(**{k: v for k, v in shared.items() if hasattr(estimator, k)})
