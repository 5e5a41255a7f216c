"""Train the tree cascade, a stage at a time."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import Array
from ovgpu.backend.jit import compiled
from ovgpu.kernels.cascade import DEPTH, LOGIT, REACH, difference, steps
from ovgpu.segment.augment import TRUTH, vary
from ovgpu.segment.boosting import bin_features, fit_tree
from ovgpu.segment.cascade import Stage, make_stage, prepare_bank, stage_plan
from ovgpu.segment.maps import FINE, IMAGE_MAPS, NAMES, halve
from ovgpu.segment.settings import CascadeSettings

_VIEWS_PER_CASE, _MOST_VIEWS = 4, 6000
_PIXELS_PER_VIEW = 48
_FEATURES, _CANDIDATES = 700, 40
_RATE, _DAMPING = 0.15, 20.0
_PARTS = 4
"""Each tree chooses its questions on one of this many parts of the views."""
_BATCH = 24


def fit_cascade(
    settings: CascadeSettings, cases: Sequence[NDArray[np.uint8]], seed: int
) -> dict[str, NDArray[np.int16]]:
    """``cases`` are stacks of grids with the truth as a further channel.

    Every stage sees fresh views, on which the earlier stages err much as they will on new scans.
    """
    random = np.random.default_rng(seed)
    views = min(sum(_VIEWS_PER_CASE * min(len(case), 2) for case in cases), _MOST_VIEWS)
    stages: list[Stage] = []
    fitted = []
    for side, trees in stage_plan(settings):
        places = _random_features(random, len(NAMES) - 1 if stages else IMAGE_MAPS)
        order = random.permutation(max(views, len(cases)))[:views] % len(cases)
        samples = [
            _sample([cases[k] for k in order[start : start + _BATCH]], stages, side, places, random)
            for start in range(0, views, _BATCH)
        ]
        values, truth = (np.concatenate(parts, axis=-1) for parts in zip(*samples, strict=True))
        features, thresholds, leaves = _boost(values, truth, trees, random)
        fitted.append((places[features], thresholds, leaves))
        stages.append(make_stage(side, *fitted[-1]))
    arrays = (np.concatenate(parts).astype(np.int16) for parts in zip(*fitted, strict=True))
    return dict(zip(("places", "thresholds", "leaves"), arrays, strict=True))


def _random_features(random: np.random.Generator, maps: int) -> NDArray[np.int64]:
    """Pairs of places in the first ``maps`` maps: (feature, 2, map and row and column)."""
    families = [name.split()[0] for name in NAMES[:maps]]
    kin = [[k for k, other in enumerate(families) if other == family] for family in families]
    # Rays say the same of nearby pixels, so the plainer maps are drawn more often.
    odds = np.array(
        [
            0.3 if len(n.split()) > 2 else 1.0 if len(k) > 1 else 0.05
            for n, k in zip(NAMES, kin, strict=False)
        ]
    )
    places = np.zeros((_FEATURES, 2, 3), np.int64)
    places[:, 0, 0] = random.choice(maps, _FEATURES, p=odds / odds.sum())
    places[:, 1, 0] = [
        random.choice(kin[k]) if random.random() < 0.5 else k for k in places[:, 0, 0]
    ]
    reach = np.exp(random.uniform(0, np.log(REACH / 2), (_FEATURES, 1, 1)))
    places[:, :, 1:] = np.rint(random.normal(0, reach, (_FEATURES, 2, 2))).clip(-REACH, REACH)
    style = random.random(_FEATURES)
    places[style < 0.6, 1, 1:] = 0  # against the pixel itself
    places[style < 0.15, 0, 1:] = 0
    places[style > 0.8, 1] = len(NAMES) - 1, 0, 0  # against zero: the value itself
    for copy in range(2):
        own = places[copy * maps : (copy + 1) * maps]
        own[:] = (0, 0, 0), (len(NAMES) - 1, 0, 0)
        own[:, 0, 0] = np.arange(maps)
    return places


def _sample(
    cases: Sequence[NDArray[np.uint8]],
    stages: Sequence[Stage],
    side: int,
    places: NDArray[np.int64],
    random: np.random.Generator,
) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """Features and truth at random pixels that the earlier stages have not rejected."""
    views = np.stack([vary(case[random.integers(len(case))], random) for case in cases])
    bank = prepare_bank(views[:, :TRUTH], stages, side)
    truth = views[:, TRUTH] if side == FINE else halve(views[:, TRUTH])
    belief = bank["belief 3"].astype(np.int64)
    odds = (belief * (255 - belief) + 3000) * (bank[NAMES[bank.gate]] > 0)
    ladder = odds.reshape(len(views), -1).cumsum(axis=1)
    counts = np.minimum(np.count_nonzero(odds, axis=(1, 2)), _PIXELS_PER_VIEW)
    planes = np.repeat(np.arange(len(views)), counts)
    cells = np.concatenate(
        [
            np.searchsorted(rungs, random.random(n) * rungs[-1], "right")
            for rungs, n in zip(ladder, counts, strict=True)
        ]
    )
    rows, columns = np.divmod(cells, side)
    pixels = np.ravel_multi_index((planes, 0, rows + REACH, columns + REACH), bank.maps.shape)
    values = np.empty((len(places), len(pixels)), np.uint8)
    _read_features(bank.maps.ravel(), pixels, steps(places, side), values)
    return values, truth[planes, rows, columns]


@compiled
def _read_features(bank: Array, pixels: Array, pairs: Array, out: Array) -> None:
    for start in range(0, len(pixels), 64):  # about a plane, which stays in the cache
        for f in range(len(pairs)):
            for n in range(start, min(start + 64, len(pixels))):
                out[f, n] = difference(bank[pixels[n] + pairs[f, 0]], bank[pixels[n] + pairs[f, 1]])


def _boost(
    values: NDArray[np.uint8], truth: NDArray[np.uint8], trees: int, random: np.random.Generator
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]:
    """Logistic boosting towards each cell's share of lesion, which places edges within a cell."""
    features, thresholds = np.zeros((2, trees, DEPTH), np.int64)
    leaves = np.zeros((trees, 1 << DEPTH), np.int64)
    if not len(truth):
        return features, thresholds, leaves
    data = bin_features(values)
    target, score = truth / np.float32(255), np.zeros(len(truth), np.float32)
    for t in range(trees):
        belief = 1 / (1 + np.exp(-score.clip(-20, 20)))
        span = slice(t % _PARTS * len(truth) // _PARTS, (t % _PARTS + 1) * len(truth) // _PARTS)
        candidates = random.integers(len(values), size=(DEPTH, _CANDIDATES))
        tree = fit_tree(
            data, target - belief, belief * (1 - belief), candidates, damping=_DAMPING, span=span
        )
        features[t], thresholds[t] = tree.features, tree.thresholds
        leaves[t] = np.rint(_RATE * LOGIT * tree.values.clip(-4, 4))
        score += (leaves[t] / LOGIT).astype(np.float32).take(tree.leaf)
    return features, thresholds, leaves
