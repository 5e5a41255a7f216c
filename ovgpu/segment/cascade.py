"""The default segmenter: stages of boosted trees, each refining the map of the one before."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import Array, backend_of
from ovgpu.kernels.cascade import DEPTH, LOGIT, REACH, Trees, run_trees, steps
from ovgpu.preprocess.view import View
from ovgpu.scan import Kind
from ovgpu.segment.arrays import stored_array, stored_doubt
from ovgpu.segment.base import Point, Segmenter
from ovgpu.segment.join import join_beliefs
from ovgpu.segment.maps import BELIEF, FAN, FINE, GREY, NAMES, Bank, cascade_grids, double
from ovgpu.segment.settings import CascadeSettings, StageSettings

_CPU_PLANES, _GPU_PLANES = 24, 2048
"""Planes in a bank: few enough for a core's cache, or for 1 GB of a GPU."""
_CARRIED = np.rint(0.7 * LOGIT * np.log((np.arange(256) + 1.5) / (256.5 - np.arange(256))))
"""A lesion stage starts from most of the log odds that the one before it gave."""


class Stage(NamedTuple):
    settings: StageSettings
    trees: Trees


def starting_scores(plan: Sequence[StageSettings]) -> NDArray[np.int32]:
    """`Trees.start` for the last stage of ``plan``."""
    carries = plan[-1].finds == "lesion" and any(stage.finds == "lesion" for stage in plan[:-1])
    return (_CARRIED * carries).astype(np.int32)


def make_stage(
    plan: Sequence[StageSettings], places: Array, thresholds: Array, leaves: Array
) -> Stage:
    """The last stage of ``plan``. ``places`` is (tree, depth, 2, 3): map, row and column."""
    pairs = steps(places, plan[-1].grid)
    splits = np.concatenate([pairs, thresholds[..., None]], axis=2, dtype=np.int32)
    return Stage(plan[-1], Trees(splits, leaves.astype(np.int32), starting_scores(plan)))


def prepare_bank(grids: Array, stages: Sequence[Stage], side: int) -> Bank:
    """Run ``stages``, and give the bank that the next stage, on a grid of ``side``, reads."""
    sides = [*(stage.settings.grid for stage in stages), side]
    bank = Bank(grids, sides[0])
    found = {}
    for stage, following in zip(stages, sides[1:], strict=True):
        finds = stage.settings.finds
        found[finds] = run_trees(bank.maps, stage.trees, bank.gate, BELIEF)
        news = [finds]
        if following != bank.side:
            bank, news = Bank(grids, following), list(found)
            found = {name: double(probability) for name, probability in found.items()}
        for name in news:
            (bank.read_edges if name == "edge" else bank.read_belief)(found[name])
    return bank


class CascadeSegmenter(Segmenter):
    """Finds edges and lesion by turns on a coarse grid, then places the outline on a finer one."""

    def __init__(self, settings: CascadeSettings, arrays: Mapping[str, Array]) -> None:
        self.settings, self._doubt = settings, stored_doubt(arrays)
        plan = settings.stages
        ends = np.cumsum([stage.trees for stage in plan])
        count, last = int(ends[-1]), len(NAMES) - 1
        # Nothing follows the last map in a bank, so it cannot be read at a distance.
        low, high = (0, -REACH, -REACH), (last, REACH, REACH)
        places = stored_array(arrays, "places", (count, DEPTH, 2, 3), low, high).copy()
        places[places[..., 0] == last, 1:] = 0
        thresholds = stored_array(arrays, "thresholds", (count, DEPTH), 0, 255)
        leaves = stored_array(arrays, "leaves", (count, 1 << DEPTH), -8 * LOGIT, 8 * LOGIT)
        parts = zip(*(np.split(a, ends[:-1]) for a in (places, thresholds, leaves)), strict=True)
        self.stages = [make_stage(plan[: k + 1], *part) for k, part in enumerate(parts)]

    def to_grid(self, pixels: Array, view: View) -> Array:
        return cascade_grids(pixels, view)

    def detect(self, grids: Array) -> Array:
        backend = backend_of(grids)
        xp = backend.xp
        *earlier, last = (
            Stage(plan, Trees(*map(xp.asarray, trees))) for plan, trees in self.stages
        )
        belief = xp.empty((len(grids), FINE, FINE), xp.uint8)
        size = _GPU_PLANES if backend.is_gpu else _CPU_PLANES
        for start in range(0, len(grids), size):
            bank = prepare_bank(grids[start : start + size], earlier, FINE)
            belief[start : start + size] = run_trees(bank.maps, last.trees, bank.gate, BELIEF)
        return belief

    def join(
        self,
        evidence: Array,
        grids: Array,
        *,
        kind: Kind,
        shape: tuple[int, ...],
        seed: Point | None,
    ) -> Array:
        grey, fan, presence = grids[:, GREY], grids[:, FAN] > 0, self.settings.presence
        return join_beliefs(
            evidence,
            grey,
            fan,
            kind=kind,
            shape=shape,
            seed=seed,
            presence=presence,
            usual_doubt=self._doubt,
        )
