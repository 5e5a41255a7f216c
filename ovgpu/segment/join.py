"""From each plane's probabilities to a case's lesions."""

from abc import abstractmethod

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import Array
from ovgpu.backend.transfer import download
from ovgpu.kernels.masks import dilate_by
from ovgpu.kernels.tallies import object_extents, plane_extents, plane_histograms
from ovgpu.preprocess.shapes import dilate, erode, fill_holes, label_cases
from ovgpu.segment.base import Cases, Segmenter
from ovgpu.segment.objects import labels_at, main_object, regrow

_LEAST_LEVEL = 40
_MOST_TESTS = 6
"""Bonferroni correction: each plane is one more chance of a false detection. Neighbouring planes
are alike, so a scan counts as this many independent tests at most."""
_LEEWAY = 3
"""A segmenter is less sure of new lesions than of those it was trained on, by up to this factor."""
_STEADY_PLANES = 0.03
"""In a volume, a lesion's core lasts for this share of the planes to each side."""
_MOST_LESIONS = 4
_FURTHER_BELIEF, _FURTHER_CELLS = 0.4, 0.004
"""A lesion beside the main one needs this mean probability, and a box of this share of a plane."""


class BeliefSegmenter(Segmenter):
    """One whose `detect` gives probabilities. Doubt is one minus a probability."""

    presence: float
    """The probability that an image's lesion must reach."""
    usual_doubt: float
    """What the segmenter has of the true lesions that it finds hard."""

    @abstractmethod
    def grey_and_fan(self, grids: Array) -> tuple[Array, Array]:
        """On the grid of `detect`'s result."""

    def join(self, evidence: Array, grids: Array, cases: Cases) -> tuple[Array, NDArray[np.intp]]:
        return join_beliefs(
            evidence, *self.grey_and_fan(grids), cases, self.presence, self.usual_doubt
        )


def join_beliefs(
    evidence: Array, grey: Array, fan: Array, cases: Cases, presence: float, usual_doubt: float
) -> tuple[Array, NDArray[np.intp]]:
    """`Segmenter.join` for uint8 probabilities on a square grid, as ``grey`` and ``fan`` are."""
    xp = cases.backend.xp
    belief = _mean_of_three(evidence, cases)
    level = cases.by_plane(_levels(belief, cases))
    labels, count = label_cases(belief > level, cases)
    owners, numbers = _candidates(labels, count, belief, cases)
    # From here on, each candidate is a case of its own.
    scans, planes = cases, xp.asarray(cases.rows_of(owners))
    cases = scans.take(owners)
    belief, level, labels = (stack.take(planes, axis=0) for stack in (belief, level, labels))
    number, seeded, volume = xp.asarray(np.stack([numbers, cases.is_seeded, cases.is_volume]))
    lesion, seeded, volume = labels == cases.by_plane(number), seeded > 0, volume > 0

    # Asking for more than the segmenter gives to true lesions would lose them.
    allowed = (1 - presence) / xp.minimum(cases.stop - cases.first, _MOST_TESTS)
    allowed = xp.minimum(xp.maximum(allowed, _LEEWAY * usual_doubt), 1 - presence)
    lesion &= cases.by_plane(seeded | (_doubts(belief * lesion, cases, volume) <= allowed))
    # Where the user sees a lesion that the segmenter does not, a contour grows one.
    seeds = cases.seed_cells(belief.shape[1])
    if missed := {case: seed for case, seed in seeds.items() if numbers[case] < 0}:
        regrow(lesion, grey.take(planes, axis=0), fan.take(planes, axis=0), cases, missed)
        lesion = main_object(lesion, cases)
        for own in map(cases.rows, missed):
            belief[own], level[own] = fill_holes(lesion[own]) * np.uint8(255), 127
    lesion = fill_holes(lesion)
    if len(cases) > len(scans):  # What lies in a hole of the main lesion is a part of that.
        main = xp.asarray(cases.rows_of(np.searchsorted(owners, owners)))
        further = (main != xp.arange(len(main)))[:, None, None]
        lesion &= ~(further & lesion.take(main, axis=0))
    if (cases.is_volume & ~cases.is_seeded).any():
        lesion = _without_tails(lesion, cases, volume & ~seeded)
    # The slope across the outline is kept, for `to_scan` to place it within a cell.
    raised = xp.minimum(belief, 128 + level) + (127 - level)
    edged = xp.where(lesion, xp.maximum(raised, 128), xp.minimum(raised, 127) * dilate(lesion))
    return edged, owners


def _candidates(
    labels: Array, count: int, belief: Array, cases: Cases
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The cases and labels of the objects that may be lesions; label -1 for a case with none.

    A case's first is the one that holds its seed, or else weighs most. Waits for the device.
    """
    weighed, plane = object_extents(labels, count, belief)
    widths = (weighed.bottom - weighed.top) * (weighed.right - weighed.left)
    wanted = [weighed.area, object_extents(labels, count)[0].area, widths, cases.of_row[plane]]
    seeds = cases.seed_cells(labels.shape[1])
    if seeds:
        wanted.append(labels_at(labels, cases, seeds))
    mass, size, width, case, *held = download(wanted)
    sure = (mass >= 255 * _FURTHER_BELIEF * size) & (width >= _FURTHER_CELLS * labels[0].size)
    chosen: list[list[int]] = [[] for _ in range(len(cases))]
    for label in np.argsort(-mass[1:], kind="stable") + 1:
        own = chosen[case[label]]
        if not own or (sure[label] and len(own) < _MOST_LESIONS):
            own.append(label)
    for seeded, label in zip(seeds, *held, strict=True):
        chosen[seeded] = [label] if label else []
    owners = np.arange(len(cases)).repeat([len(own) or 1 for own in chosen])
    return owners, np.array([label for own in chosen for label in own or [-1]], np.intp)


def core_beliefs(belief: Array) -> Array:
    """The highest uint8 probability that a whole 3 x 3 block of each plane reaches."""
    return erode(belief).max(axis=(1, 2))


def _mean_of_three(stack: Array, cases: Cases) -> Array:
    """Of each uint8 plane and its two neighbours, with a case's end planes repeated."""
    xp = cases.backend.xp
    planes, wide = xp.arange(len(stack)), stack.astype(np.uint16)
    before = wide.take(xp.maximum(planes - 1, cases.repeat(cases.first)), axis=0)
    after = wide.take(xp.minimum(planes + 1, cases.repeat(cases.stop) - 1), axis=0)
    return ((before + wide + after + 1) // 3).astype(np.uint8)


def _levels(belief: Array, cases: Cases) -> Array:
    """Each case's uint8 threshold. The less sure a map, the lower the one with the best Dice."""
    xp = cases.backend.xp
    mass = cases.sum(plane_histograms(belief, belief)).astype(np.int64)
    sureness = (mass * xp.arange(256)).sum(axis=1) // xp.maximum(mass.sum(axis=1), 1)
    return (sureness * 6 // 10).clip(_LEAST_LEVEL, 127).astype(np.uint8)


def _doubts(belief: Array, cases: Cases, volume: Array) -> Array:
    """Each case's doubt of its best core. In a volume, cores are averaged over nearby planes."""
    xp = cases.backend.xp
    reach = xp.rint(_STEADY_PLANES * (cases.stop - cases.first)).astype(np.int64) * volume
    planes, running = xp.arange(len(belief)), xp.zeros(len(belief) + 1, np.int64)
    running[1:] = core_beliefs(belief).cumsum(dtype=np.int64)
    start = xp.maximum(planes - cases.repeat(reach), cases.repeat(cases.first))
    stop = xp.minimum(planes + cases.repeat(reach) + 1, cases.repeat(cases.stop))
    return 1 - cases.max(running[stop] - running[start]) / 255 / (2 * reach + 1)


def _without_tails(lesion: Array, cases: Cases, chosen: Array) -> Array:
    """Cut off what is thin and leads away from the lesion's body, as a vessel beside it does."""
    xp = cases.backend.xp
    radius = xp.rint(xp.sqrt(cases.max(plane_extents(lesion).area)) / 7)
    body = main_object(~dilate_by(~lesion, cases.repeat(radius)), cases)
    shadow = cases.max(body) > 0
    whole = ~(chosen & shadow.any(axis=(1, 2)))[:, None, None]
    trimmed = main_object(lesion & cases.repeat(dilate_by(shadow, 2 * radius) | whole), cases)
    return xp.where(cases.by_plane(chosen), trimmed, lesion)
