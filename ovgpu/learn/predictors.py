"""What a fitted classifier is: a formula and plain arrays. Written once for both devices."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ovgpu.backend import Array, backend_of
from ovgpu.learn.arrays import Arrays

DEGREES = {"linear": 1, "quadratic": 2, "cubic": 3}
MAX_DEPTH = 32
_BLOCK_ROWS = 1024
_VOTE_FLOOR = 0.02
"""Added to a share of votes before its logarithm, which would be infinite at 0."""


def squared_distances(rows: Array, points: Array) -> Array:
    squares = (rows * rows).sum(axis=1)[:, None] + (points * points).sum(axis=1)
    return backend_of(rows).xp.maximum(squares - 2 * (rows @ points.T), 0)


def distances(rows: Array, points: Array, metric: str) -> Array:
    """City-block distances, or the squares of Euclidean ones, which rank alike."""
    if metric == "euclidean":
        return squared_distances(rows, points)
    xp = backend_of(rows).xp
    total = xp.zeros((len(rows), len(points)))
    for feature in range(rows.shape[1]):
        total += xp.abs(rows[:, feature, None] - points[:, feature])
    return total


def kernel_matrix(rows: Array, points: Array, kernel: str, gamma: float) -> Array:
    if kernel == "rbf":
        return backend_of(rows).xp.exp(-gamma * squared_distances(rows, points))
    return (gamma * (rows @ points.T) + 1) ** DEGREES[kernel]


def softmax(logits: Array) -> Array:
    odds = backend_of(logits).xp.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def hidden_layer(
    rows: Array, slopes: Array, offsets: Array, centres: Array, widths: Array
) -> Array:
    """An extreme learning machine's linear, sigmoid and Gaussian neurons, in that order."""
    xp = backend_of(rows).xp
    sigmoid = xp.tanh(rows @ slopes + offsets)
    gaussian = xp.exp(-squared_distances(rows, centres) / widths)
    return xp.concatenate([rows, sigmoid, gaussian], axis=1)


def _linear(rows: Array, weights: Array, bias: Array) -> Array:
    return rows @ weights + bias


def _kernel(
    rows: Array, points: Array, weights: Array, bias: Array, kernel: str, gamma: float
) -> Array:
    return kernel_matrix(rows, points, kernel, gamma) @ weights + bias


def _neighbours(rows: Array, points: Array, members: Array, metric: str, k: int) -> Array:
    xp = backend_of(rows).xp
    apart = distances(rows, points, metric)
    beyond = apart - xp.partition(apart, k - 1, axis=1)[:, k - 1 : k]
    # Points that tie for the last places share them, whatever their order and the device.
    inside = (beyond < -1e-9).astype(xp.float64)
    tied = (xp.abs(beyond) <= 1e-9).astype(xp.float64)
    places = (k - inside.sum(axis=1, keepdims=True)) / tied.sum(axis=1, keepdims=True)
    return (inside + tied * places) @ members / k


def _parzen(rows: Array, points: Array, members: Array, gamma: float) -> Array:
    return softmax(-gamma * squared_distances(rows, points)) @ members


def _gaussians(rows: Array, means: Array, variances: Array, bias: Array) -> Array:
    return softmax(bias - 0.5 * ((rows[:, None] - means) ** 2 / variances).sum(axis=2))


def _trees(
    rows: Array,
    roots: Array,
    feature: Array,
    threshold: Array,
    left: Array,
    right: Array,
    shares: Array,
    depth: int,
) -> Array:
    xp = backend_of(rows).xp
    # scikit-learn grows its trees on single precision. A leaf is its own child.
    flat = rows.astype(xp.float32).ravel()
    start = xp.arange(len(rows))[:, None] * rows.shape[1]
    node = xp.broadcast_to(roots, (len(rows), len(roots)))
    for _ in range(min(depth, MAX_DEPTH)):
        node = xp.where(flat[start + feature[node]] <= threshold[node], left[node], right[node])
    return shares[node].astype(xp.float64).mean(axis=1)


def _network(rows: Array, weights: Array, bias: Array, **neurons: Array) -> Array:
    return hidden_layer(rows, **neurons) @ weights + bias


def _prototypes(rows: Array, points: Array) -> Array:
    classes, each, features = points.shape
    apart = squared_distances(rows, points.reshape(-1, features))
    return -backend_of(rows).xp.sqrt(apart.reshape(-1, classes, each).min(axis=2))


class _Form(NamedTuple):
    formula: Callable[..., Array]
    shapes: dict[str, str]
    """A letter an axis; f counts features and c classes."""
    gives_shares: bool = False


_NODES = dict.fromkeys(("feature", "threshold", "left", "right"), "n")
_NEURONS = {"slopes": "fs", "offsets": "s", "centres": "gf", "widths": "g"}
_FORMS = {
    "linear": _Form(_linear, {"weights": "fc", "bias": "c"}),
    "kernel": _Form(_kernel, {"points": "nf", "weights": "nc", "bias": "c"}),
    "neighbours": _Form(_neighbours, {"points": "nf", "members": "nc"}, True),
    "parzen": _Form(_parzen, {"points": "nf", "members": "nc"}, True),
    "gaussians": _Form(_gaussians, {"means": "cf", "variances": "cf", "bias": "c"}, True),
    "trees": _Form(_trees, {"roots": "t", "shares": "nc", **_NODES}, True),
    "network": _Form(_network, {"weights": "hc", "bias": "c", **_NEURONS}),
    "prototypes": _Form(_prototypes, {"points": "cnf"}),
}


@dataclass(frozen=True, eq=False)
class Predictor:
    """A fitted classifier, free of the library that fitted it."""

    form: str
    arrays: Arrays
    constants: Mapping[str, Any] = field(default_factory=dict)

    def scores(self, rows: Array) -> Array:
        """(rows, classes) decision values or shares of votes, on the device of ``rows``."""
        backend = backend_of(rows)
        formula, arrays = _FORMS[self.form].formula, self.arrays.beside(rows)
        blocks = (rows[start : start + _BLOCK_ROWS] for start in range(0, len(rows), _BLOCK_ROWS))
        return backend.xp.concatenate([formula(b, **arrays, **self.constants) for b in blocks])

    def evidence(self, rows: Array) -> Array:
        """The scores on a scale like that of log odds, on which planes can be averaged."""
        scores = self.scores(rows)
        if _FORMS[self.form].gives_shares:
            return backend_of(rows).xp.log(scores + _VOTE_FLOOR)
        return scores

    def check(self, features: int, classes: int) -> None:
        """Raise unless the arrays fit together. A GPU does not check bounds."""
        arrays = self.arrays
        arrays.check(_FORMS[self.form].shapes, f=features, c=classes)
        if self.form == "trees":
            nodes = len(arrays["feature"])
            limits = {"feature": features, "roots": nodes, "left": nodes, "right": nodes}
            for name, limit in limits.items():
                if arrays[name].min() < 0 or arrays[name].max() >= limit:
                    raise ValueError(f"the array {name!r} points outside the tree")
