"""The default segmenter: stages of boosted trees, each refining the map of the one before."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import Array
from ovgpu.backend.transfer import constant
from ovgpu.kernels.cascade import DEPTH, LOGIT, REACH, Trees, run_trees, steps
from ovgpu.preprocess.view import View
from ovgpu.segment.arrays import stored_array, stored_doubt
from ovgpu.segment.join import BeliefSegmenter
from ovgpu.segment.maps import BELIEF, COARSE, FAN, FINE, GREY, NAMES, Bank, cascade_grids, double
from ovgpu.segment.settings import CascadeSettings, StageSettings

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


class CascadeSegmenter(BeliefSegmenter):
    """Finds edges and lesion by turns on a coarse grid, then places the outline on a finer one."""

    bytes_a_plane = len(NAMES) * ((COARSE + REACH) ** 2 + (FINE + REACH) ** 2)

    def __init__(self, settings: CascadeSettings, arrays: Mapping[str, Array]) -> None:
        self.presence, self.usual_doubt = settings.presence, stored_doubt(arrays)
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
        *earlier, last = (
            Stage(plan, Trees(*(constant(table, grids) for table in trees)))
            for plan, trees in self.stages
        )
        bank = prepare_bank(grids, earlier, FINE)
        return run_trees(bank.maps, last.trees, bank.gate, BELIEF)

    def grey_and_fan(self, grids: Array) -> tuple[Array, Array]:
        return grids[:, GREY], grids[:, FAN] > 0
