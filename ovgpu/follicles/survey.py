"""All that is said of one ovary: its follicles, its volume and a rule's verdict."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ovgpu.errors import OvgpuError
from ovgpu.follicles.measure import Sizes, measure, tidy
from ovgpu.follicles.rules import Observations, Rule, Verdict, is_antral
from ovgpu.follicles.search import Search
from ovgpu.follicles.settings import Threshold
from ovgpu.follicles.smoothing import Floats
from ovgpu.planes import is_sparse

Labeller = Callable[[NDArray[np.uint8], NDArray[Any]], tuple[Floats, NDArray[np.bool_]]]
"""From pixels and labels to each follicle's probability of PCO, and whether it is called so."""

_SLAB_FRAMES = 8
_COARSEST_MM = 2.0
"""Samples further apart than this can pass over a follicle that should count."""


@dataclass(frozen=True, eq=False)
class Survey:
    """Follicle ``i`` has the label ``i + 1``."""

    labels: NDArray[np.uint16]
    """All planes of a volume, or the one section that was counted."""
    first_plane: int
    sizes: Sizes
    """In millimetres if ``scaled``, else in pixels. Centres are relative to ``labels``."""
    scaled: bool
    pco: tuple[Floats, NDArray[np.bool_]] | None
    volume_ml: float | None
    verdict: Verdict
    notes: tuple[str, ...]


class _Found(NamedTuple):
    first_plane: int
    labels: NDArray[np.uint16]
    sizes: Sizes
    pco: tuple[Floats, NDArray[np.bool_]] | None


def survey(
    search: Search, rule: Rule, labeller: Labeller | None = None, threshold: Threshold | None = None
) -> Survey:
    """Of a cine, only the frame in which the rule counts the most follicles is kept."""
    search.check()
    spacing = search.spacing_mm

    def tally(found: _Found) -> tuple[int, float]:
        counted = is_antral(found.sizes.diameter) | (spacing is None)
        if found.pco and rule.by_model:
            counted = found.pco[1]
        return int(counted.sum()), float(found.sizes.size.sum())

    plane, labels, sizes, pco = max(_views(search, labeller, threshold), key=tally)
    notes, volume_ml = [], None
    if search.flat and len(search.scan.pixels) > 1:
        notes.append(f"counted in frame {plane} alone, which shows the most follicles")
    elif not search.flat and search.ovary is not None and is_sparse(search.ovary.any(axis=(1, 2))):
        raise OvgpuError(
            "the ovary is outlined on single planes, which would hide most of its follicles and "
            "its volume. Outline every plane, or give no mask."
        )
    elif not search.flat and search.ovary is not None and spacing is not None:
        volume_ml = search.ovary_voxels * float(spacing.prod()) / 1000
        if any(search.ovary.take((0, -1), axis).any() for axis in range(3)):
            notes.append("the ovary reaches the edge of the scan, so part of it may be missing")

    diameters = None if spacing is None else sizes.diameter
    pco_count = int(pco[1].sum()) if pco else None
    verdict = rule.judge(Observations(not search.flat, diameters, volume_ml, pco_count))
    too_coarse = spacing is not None and spacing.max() > _COARSEST_MM
    if too_coarse and verdict.pcom == "no" and not rule.by_model:
        verdict = Verdict("indeterminate", "samples over 2 mm apart can miss small follicles")
    return Survey(labels, plane, sizes, spacing is not None, pco, volume_ml, verdict, tuple(notes))


def _views(
    search: Search, labeller: Labeller | None, threshold: Threshold | None
) -> Iterator[_Found]:
    """The follicles of the whole volume, or of each section in turn."""
    pixels = search.scan.pixels
    spacing = np.ones(3) if search.spacing_mm is None else search.spacing_mm
    slab, depth = (_SLAB_FRAMES, 1) if search.flat else (len(pixels),) * 2
    for start in range(0, len(pixels), slab):
        stack = search.labels(slice(start, start + slab), threshold)
        for offset in range(0, len(stack), depth):
            plane, labels = start + offset, stack[offset : offset + depth]
            if len(stack) > depth:
                labels = tidy(labels)
            pco = labeller(pixels[plane : plane + depth], labels) if labeller else None
            yield _Found(plane, labels, measure(labels, spacing, flat=search.flat), pco)
