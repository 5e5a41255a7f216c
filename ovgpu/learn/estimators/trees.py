"""scikit-learn's trees, exported as one table of nodes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.tree import DecisionTreeClassifier

from ovgpu.learn.arrays import Arrays
from ovgpu.learn.estimators.base import VotingClassifier, probe_rows, verified
from ovgpu.learn.predictors import MAX_DEPTH, Predictor
from ovgpu.learn.samples import Floats, Indices

_MAX_LEAVES = 256
"""Of each tree in a forest, which keeps a model file to a few megabytes."""


def _export(fitted: Any, members: Sequence[Any], rows: Floats) -> Predictor:
    trees = [member.tree_ for member in members]
    sizes = [tree.node_count for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])

    def children(local: Sequence[Indices]) -> Indices:
        child = np.concatenate(local)
        absolute = np.where(child < 0, np.arange(len(child)), child + np.repeat(roots, sizes))
        return absolute.astype(np.int32)

    arrays = {
        "roots": roots.astype(np.int32),
        "feature": np.concatenate([tree.feature for tree in trees]).clip(0).astype(np.int32),
        "threshold": np.concatenate([tree.threshold for tree in trees]),
        "left": children([tree.children_left for tree in trees]),
        "right": children([tree.children_right for tree in trees]),
        "shares": np.concatenate([tree.value[:, 0] for tree in trees]).astype(np.float32),
    }
    predictor = Predictor("trees", Arrays(arrays), {"depth": max(tree.max_depth for tree in trees)})
    probe = probe_rows(rows)
    return verified(predictor, probe, fitted.predict_proba(probe))


class DecisionTree(VotingClassifier):
    """One tree, split by Gini impurity."""

    def __init__(self, depth: int = 8, leaf: int = 3, random_state: int | None = 0) -> None:
        self.depth = depth
        self.leaf = leaf
        self.random_state = random_state

    def _fit(self, rows: Floats, codes: Indices) -> Predictor:
        fitted = DecisionTreeClassifier(
            max_depth=min(self.depth, MAX_DEPTH),
            min_samples_leaf=self.leaf,
            random_state=self.random_state,
        ).fit(rows, codes)
        return _export(fitted, [fitted], rows)


class ExtraTrees(VotingClassifier):
    """Extremely randomised trees, each split tried on a ``share`` of the features."""

    def __init__(
        self, trees: int = 200, leaf: int = 2, share: float = 0.2, random_state: int | None = 0
    ) -> None:
        self.trees = trees
        self.leaf = leaf
        self.share = share
        self.random_state = random_state

    def _fit(self, rows: Floats, codes: Indices) -> Predictor:
        fitted = ExtraTreesClassifier(
            self.trees,
            max_depth=MAX_DEPTH,
            max_leaf_nodes=_MAX_LEAVES,
            min_samples_leaf=self.leaf,
            max_features=float(self.share),
            random_state=self.random_state,
        ).fit(rows, codes)
        return _export(fitted, fitted.estimators_, rows)
