"""The optimally pruned extreme learning machine of Miche and others."""

from typing import get_args

import numpy as np
from sklearn.linear_model import lars_path

from ovgpu.learn.arrays import Arrays
from ovgpu.learn.estimators.base import ArrayClassifier, one_hot, verified
from ovgpu.learn.predictors import Predictor, hidden_layer, squared_distances
from ovgpu.learn.samples import Floats, Indices
from ovgpu.learn.settings import Neurons


class PrunedELM(ArrayClassifier):
    """Random neurons, ranked by LARS and kept as far as the leave-one-out error is least.

    There is a linear neuron a feature, and ``hidden`` sigmoid and ``hidden`` Gaussian ones.
    """

    # A case's planes are near copies, so leaving out only one of them would hide overfitting.
    needs_independent_rows = True

    def __init__(
        self,
        neurons: Neurons = "linear-sigmoid-gaussian",
        hidden: int = 50,
        random_state: int | None = 0,
    ) -> None:
        self.neurons = neurons
        self.hidden = hidden
        self.random_state = random_state

    def _fit(self, rows: Floats, codes: Indices) -> Predictor:
        if self.neurons not in get_args(Neurons):
            raise ValueError(f"neurons must be one of {get_args(Neurons)}")
        neurons = self._draw(rows)
        outputs = hidden_layer(rows, **neurons)
        usable = outputs.std(axis=0) > 1e-9
        usable[: rows.shape[1]] &= "linear" in self.neurons
        targets = one_hot(codes) - 0.5
        ranked = np.flatnonzero(usable)[_rank(outputs[:, usable], targets)]

        design = np.column_stack([np.ones(len(rows)), outputs[:, ranked]])
        errors = leave_one_out_errors(design, targets)
        # Keep at least one neuron: the intercept alone gives every case the same score.
        count = 2 + int(errors[1:].argmin()) if len(errors) > 1 else 1
        solution = np.linalg.lstsq(design[:, :count], targets)[0]
        weights = np.zeros((outputs.shape[1], targets.shape[1]))
        weights[ranked[: count - 1]] = solution[1:]
        predictor = Predictor(
            "network", Arrays({"weights": weights, "bias": solution[0], **neurons})
        )
        return verified(predictor, rows[:16], design[:16, :count] @ solution)

    def _draw(self, rows: Floats) -> dict[str, Floats]:
        random = np.random.default_rng(self.random_state)
        sigmoid, gaussian = (self.hidden * (k in self.neurons) for k in ("sigmoid", "gaussian"))
        one, other = rows[random.integers(len(rows), size=(2, 64))]
        low, high = np.quantile(squared_distances(one, other), [0.2, 0.8]) + 1e-9
        return {
            "slopes": random.normal(size=(rows.shape[1], sigmoid)) / np.sqrt(rows.shape[1]),
            "offsets": random.normal(size=sigmoid),
            "centres": rows[random.integers(len(rows), size=gaussian)],
            "widths": random.uniform(low, high, gaussian),
        }


def _rank(outputs: Floats, targets: Floats) -> Indices:
    """Neurons in the order in which LARS takes them, for whichever class takes them first."""
    standard = (outputs - outputs.mean(axis=0)) / outputs.std(axis=0)
    steps = min(outputs.shape[1], len(outputs) - 2)
    place = np.full(outputs.shape[1], np.inf)
    if steps < 1:
        return np.arange(min(1, outputs.shape[1]))
    gram = standard.T @ standard
    for target in targets.T[1:] if targets.shape[1] == 2 else targets.T:
        taken = lars_path(
            standard, target - target.mean(), Gram=gram, max_iter=steps, return_path=False
        )[1]
        place[taken] = np.minimum(place[taken], np.arange(len(taken)))
    return np.argsort(place, kind="stable")[: min(steps, np.isfinite(place).sum())]


def leave_one_out_errors(design: Floats, targets: Floats) -> Floats:
    """Allen's PRESS for the first 1, 2, ... columns, up to the first that depends on others."""
    basis, triangle = np.linalg.qr(design)
    independent = np.abs(np.diag(triangle)) > 1e-6 * np.linalg.norm(design, axis=0)
    basis = basis[:, np.logical_and.accumulate(independent)]
    freedom = np.maximum(1 - np.cumsum(basis**2, axis=1), 1e-9)
    errors = np.zeros(basis.shape[1])
    for target in targets.T:
        residuals = target[:, None] - np.cumsum(basis * (target @ basis), axis=1)
        errors += ((residuals / freedom) ** 2).sum(axis=0)
    return errors
