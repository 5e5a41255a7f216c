"""The default segmenter: stages of boosted trees, each refining the map of the one before."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import Array, backend_of
from ovgpu.kernels.cascade import DEPTH, LOGIT, REACH, Trees, run_trees, steps
from ovgpu.preprocess.shapes import dilate, fill_holes
from ovgpu.preprocess.view import View
from ovgpu.scan import Kind, Spacing
from ovgpu.segment.base import Point, Segmenter
from ovgpu.segment.maps import COARSE, FAN, FINE, GREY, NAMES, Bank, cascade_grids, double
from ovgpu.segment.objects import grow_from_seed, main_object, seed_on_grid
from ovgpu.segment.settings import CascadeSettings
from ovgpu.segment.stored import stored_array

_CPU_PLANES, _GPU_PLANES = 24, 2048
"""Planes in a bank: few enough for a core's cache, or for 1 GB of a GPU."""


class Stage(NamedTuple):
    side: int
    trees: Trees


def stage_plan(settings: CascadeSettings) -> list[tuple[int, int]]:
    """The grid and the number of trees of each stage."""
    coarse = [(COARSE, settings.coarse_trees)] * settings.coarse_stages
    return coarse + [(FINE, settings.fine_trees)] * settings.fine_stages


def make_stage(side: int, places: Array, thresholds: Array, leaves: Array) -> Stage:
    """``places`` is (tree, depth, 2, 3): map, row and column of the two values compared."""
    splits = np.concatenate([steps(places, side), thresholds[..., None]], axis=2, dtype=np.int32)
    return Stage(side, Trees(splits, leaves.astype(np.int32)))


def prepare_bank(grids: Array, stages: Sequence[Stage], side: int) -> Bank:
    """Run ``stages``, and give the bank that the next stage, on a grid of ``side``, reads."""
    bank = Bank(grids, stages[0].side if stages else side)
    for stage, following in zip(stages, [*(s.side for s in stages[1:]), side], strict=False):
        belief = run_trees(bank.maps, stage.trees, bank.gate)
        if following != bank.side:
            bank, belief = Bank(grids, following), double(belief)
        bank.read(belief)
    return bank


class CascadeSegmenter(Segmenter):
    def __init__(self, settings: CascadeSettings, arrays: Mapping[str, Array]) -> None:
        self.settings = settings
        plan = stage_plan(settings)
        ends = np.cumsum([trees for _, trees in plan])
        count, last = int(ends[-1]), len(NAMES) - 1
        # Nothing follows the last map in a bank, so it cannot be read at a distance.
        low, high = (0, -REACH, -REACH), (last, REACH, REACH)
        places = stored_array(arrays, "places", (count, DEPTH, 2, 3), low, high).copy()
        places[places[..., 0] == last, 1:] = 0
        thresholds = stored_array(arrays, "thresholds", (count, DEPTH), 0, 255)
        leaves = stored_array(arrays, "leaves", (count, 1 << DEPTH), -8 * LOGIT, 8 * LOGIT)
        parts = zip(*(np.split(a, ends[:-1]) for a in (places, thresholds, leaves)), strict=True)
        self.stages = [make_stage(side, *part) for (side, _), part in zip(plan, parts, strict=True)]

    def to_grid(self, pixels: Array, view: View) -> Array:
        return cascade_grids(pixels, view)

    def detect(self, grids: Array) -> Array:
        backend = backend_of(grids)
        xp = backend.xp
        *earlier, last = (
            Stage(side, Trees(*map(xp.asarray, trees))) for side, trees in self.stages
        )
        belief = xp.empty((len(grids), FINE, FINE), xp.uint8)
        size = _GPU_PLANES if backend.is_gpu else _CPU_PLANES
        for start in range(0, len(grids), size):
            bank = prepare_bank(grids[start : start + size], earlier, FINE)
            belief[start : start + size] = run_trees(bank.maps, last.trees, bank.gate)
        return belief

    def join(
        self,
        evidence: Array,
        grids: Array,
        *,
        kind: Kind,
        shape: tuple[int, ...],
        spacing_mm: Spacing,
        seed: Point | None,
    ) -> Array:
        xp = backend_of(evidence).xp
        lesion = fill_holes(main_object(evidence > 127, weight=evidence))
        return xp.where(
            lesion, xp.maximum(evidence, 128), xp.minimum(evidence, 127) * dilate(lesion)
        )
