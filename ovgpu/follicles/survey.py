"""All that is said of one ovary: its follicles, its volume and a rule's verdict."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ovgpu.follicles.measure import Sizes, measure
from ovgpu.follicles.rules import Findings, Rule, Verdict, is_antral
from ovgpu.follicles.search import Search
from ovgpu.follicles.settings import Threshold
from ovgpu.follicles.smoothing import Floats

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


def survey(
    search: Search, rule: Rule, labeller: Labeller | None = None, threshold: Threshold | None = None
) -> Survey:
    """Of a cine, only the frame in which the rule counts the most follicles is kept."""
    search.check()
    pixels, spacing = search.scan.pixels, search.spacing_mm
    step = _SLAB_FRAMES if search.flat else len(pixels)
    best = None
    for start in range(0, len(pixels), step):
        slab = slice(start, start + step)
        labels = search.labels(slab, threshold)
        sizes = measure(labels, np.ones(3) if spacing is None else spacing, flat=search.flat)
        pco = labeller(pixels[slab], labels) if labeller else None
        counted = is_antral(sizes.diameter) | (spacing is None)
        if pco and rule.by_model:
            counted = pco[1]
        frames = np.rint(sizes.centre[:, 0]).astype(int) * search.flat
        # Follicles that do not count only break ties.
        tally = np.bincount(frames, counted + 1e-4, minlength=1)
        if best is None or tally.max() > best[0]:
            best = tally.max(), start, int(tally.argmax()), labels, frames, pco
    assert best is not None
    _, start, frame, labels, frames, pco = best
    if search.flat:
        kept = frames == frame
        labels = np.cumsum([0, *kept], dtype=np.uint16)[labels[frame : frame + 1]]
        pco = (pco[0][kept], pco[1][kept]) if pco else None
    sizes = measure(labels, np.ones(3) if spacing is None else spacing, flat=search.flat)

    notes = []
    volume_ml = None
    if search.flat and len(pixels) > 1:
        notes.append(f"counted in frame {start + frame} alone, which shows the most follicles")
    elif not search.flat and search.ovary is not None and spacing is not None:
        volume_ml = np.count_nonzero(search.ovary) * float(spacing.prod()) / 1000
        if any(search.ovary.take((0, -1), axis).any() for axis in range(3)):
            notes.append("the ovary reaches the edge of the scan, so part of it may be missing")
    diameters = None if spacing is None else sizes.diameter
    pco_count = int(pco[1].sum()) if pco else None
    verdict = rule.judge(Findings(not search.flat, diameters, volume_ml, pco_count))
    too_coarse = spacing is not None and spacing.max() > _COARSEST_MM
    if too_coarse and verdict.pcom == "no" and not rule.by_model:
        verdict = Verdict("indeterminate", "samples over 2 mm apart can miss small follicles")
    scaled = spacing is not None
    return Survey(labels, start + frame, sizes, scaled, pco, volume_ml, verdict, tuple(notes))
