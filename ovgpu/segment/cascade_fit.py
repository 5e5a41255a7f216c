"""Train the tree cascade, a stage at a time."""

from collections.abc import Sequence, Set

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import Array
from ovgpu.backend.jit import compiled
from ovgpu.kernels.cascade import DEPTH, LOGIT, REACH, difference, steps
from ovgpu.preprocess.shapes import dilate, erode, halve
from ovgpu.segment.augment import TRUTH, pick_plane, vary
from ovgpu.segment.boosting import bin_features, fit_tree
from ovgpu.segment.cascade import Stage, make_stage, prepare_bank, starting_scores
from ovgpu.segment.maps import BELIEF, FINE, NAMES
from ovgpu.segment.settings import CascadeSettings, StageSettings

_VIEWS_PER_CASE, _MOST_VIEWS = 10, 10_000
_PIXELS_PER_VIEW = 40
_FEATURES, _BRED, _CANDIDATES = 700, 400, 28
_RATE, _DAMPING = 0.2, 100.0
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
    useful = np.empty((0, 2, 3), np.int64)
    for k, stage in enumerate(settings.stages):
        plan = settings.stages[: k + 1]
        places = _propose_features(random, {earlier.finds for earlier in plan[:-1]}, useful)
        order = random.permutation(max(views, len(cases)))[:views] % len(cases)
        samples = [
            _sample(
                [cases[n] for n in order[start : start + _BATCH]], stages, stage, places, random
            )
            for start in range(0, views, _BATCH)
        ]
        values, truth, belief = (np.concatenate(p, axis=-1) for p in zip(*samples, strict=True))
        score = (starting_scores(plan)[belief] / LOGIT).astype(np.float32)
        features, thresholds, leaves = _boost(values, truth, score, stage.trees, random)
        fitted.append((places[features], thresholds, leaves))
        stages.append(make_stage(plan, *fitted[-1]))
        useful = np.concatenate([useful, places[features].reshape(-1, 2, 3)])
    arrays = (np.concatenate(parts).astype(np.int16) for parts in zip(*fitted, strict=True))
    return dict(zip(("places", "thresholds", "leaves"), arrays, strict=True))


def _propose_features(
    random: np.random.Generator, found: Set[str], useful: NDArray[np.int64]
) -> NDArray[np.int64]:
    """Pairs of places in the maps made so far: (feature, 2, map and row and column).

    Some are random, some lie near what earlier stages found ``useful``, and some are plain values.
    """
    edge, zero = NAMES.index("edge"), len(NAMES) - 1
    maps = list(range(edge))
    maps += range(edge, BELIEF) if "edge" in found else []
    maps += range(BELIEF, zero) if "lesion" in found else []
    kin = {k: [j for j in maps if NAMES[j].split()[0] == NAMES[k].split()[0]] for k in maps}
    # Rays say the same of nearby pixels, and a map with no kin is nearly the same everywhere.
    odds = np.array([0.3 if NAMES[k].count(" ") > 1 else 1 if kin[k][1:] else 0.05 for k in maps])
    places = np.zeros((_FEATURES, 2, 3), np.int64)
    places[:, 0, 0] = first = random.choice(maps, _FEATURES, p=odds / odds.sum())
    places[:, 1, 0] = [
        kin[k][random.integers(len(kin[k]))] if n % 2 else k for n, k in enumerate(first)
    ]
    reach = np.exp(random.uniform(0, np.log(REACH / 2), (_FEATURES, 1, 1)))
    places[:, :, 1:] = np.rint(random.normal(0, reach, (_FEATURES, 2, 2)))
    style = random.random(_FEATURES)
    places[style < 0.6, 1, 1:] = 0  # against the pixel itself
    places[style < 0.15, 0, 1:] = 0
    places[style > 0.8, 1, 0] = zero  # against nothing: the value itself
    if len(useful):
        near = random.choice(useful, _BRED)
        near[:, :, 1:] += np.rint(random.normal(0, 0.6, (_BRED, 2, 2))).astype(np.int64)
        near[::2, :, 2] *= -1
        places[-_BRED:] = near
    places[: len(maps)] = [((k, 0, 0), (zero, 0, 0)) for k in maps]
    places[places[..., 0] == zero, 1:] = 0
    places[:, :, 1:] = places[:, :, 1:].clip(-REACH, REACH)
    return places


def _sample(
    cases: Sequence[NDArray[np.uint8]],
    stages: Sequence[Stage],
    stage: StageSettings,
    places: NDArray[np.int64],
    random: np.random.Generator,
) -> tuple[NDArray[np.uint8], ...]:
    """Features, truth and earlier belief at random pixels that no earlier stage has rejected."""
    views = np.stack([vary(pick_plane(case, random), random) for case in cases])
    side = stage.grid
    bank = prepare_bank(views[:, :TRUTH], stages, side)
    truth = views[:, TRUTH]
    if stage.finds == "edge":
        truth = (dilate(truth > 127) & ~erode(truth > 127)) * np.uint8(255)
    truth = truth if side == FINE else halve(truth)
    belief = bank["belief 3"].astype(np.int64)
    odds = (belief * (255 - belief) + 3000) * (bank[NAMES[bank.gate]] > 0)
    if stage.finds == "edge":
        odds *= 1 + 5 * (truth > 100)  # edges are rare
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
    return values, truth[planes, rows, columns], bank["belief"][planes, rows, columns]


@compiled
def _read_features(bank: Array, pixels: Array, pairs: Array, out: Array) -> None:
    for start in range(0, len(pixels), 64):  # about a plane, which stays in the cache
        for f in range(len(pairs)):
            for n in range(start, min(start + 64, len(pixels))):
                out[f, n] = difference(bank[pixels[n] + pairs[f, 0]], bank[pixels[n] + pairs[f, 1]])


def _boost(
    values: NDArray[np.uint8],
    truth: NDArray[np.uint8],
    score: NDArray[np.float32],
    trees: int,
    random: np.random.Generator,
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]:
    """Logistic boosting towards each cell's share of lesion, which places edges within a cell."""
    features, thresholds = np.zeros((2, trees, DEPTH), np.int64)
    leaves = np.zeros((trees, 1 << DEPTH), np.int64)
    if not len(truth):
        return features, thresholds, leaves
    data = bin_features(values)
    target = truth / np.float32(255)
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
