"""Find each scan's region."""

from collections.abc import Sequence

import numpy as np

from ovgpu.backend import Array, to_host
from ovgpu.kernels.masks import pack_boxes, packed_bytes
from ovgpu.kernels.tallies import plane_extents
from ovgpu.pipeline.finding import LEAST_PIXELS, Finding, Parcel, Source
from ovgpu.pipeline.subject import Subject
from ovgpu.pipeline.wave import Layers, Planes, Stacks, Wave
from ovgpu.preprocess.view import View
from ovgpu.segment.base import Cases, Layout, Segmenter

REGION = ("pixels", "mask", "usable")
"""The layers that make a `Region`."""


def outline(wave: Wave[Subject], sources: Sequence[Source], segmenter: Segmenter | None) -> Layers:
    """The wave's layers with ``mask``, each case's region, and ``usable``, its scan's echoes."""
    xp = wave.backend.xp
    given = np.array([source == "given" for source in sources])
    joined = None if segmenter is None or given.all() else _lesions(wave, ~given, segmenter)

    def masks(planes: Planes, stacks: Stacks) -> Stacks:
        view = View(*(stacks[name] for name in View._fields))
        mask = view.fan
        if segmenter and joined is not None:
            mask = segmenter.to_scan(joined[planes], view)
        if not given.any():
            return {"mask": mask, "usable": view.clean}
        if given.all():
            mask = stacks["given"]
        else:
            chosen = xp.asarray(given.repeat(wave.cases.counts)[planes])
            mask = xp.where(chosen[:, None, None], stacks["given"], mask)
        # A given mask overrules the fan, but not calipers, text or colour.
        beyond = mask & ~view.fan
        if "valid" in stacks:
            beyond &= stacks["valid"]
        return {"mask": mask, "usable": view.clean | beyond}

    return wave.layers.extended(masks)


def _lesions(wave: Wave[Subject], wanted: Array, segmenter: Segmenter) -> Array:
    """Every plane's lesion on the segmenter's grid; none in the cases that are not ``wanted``."""
    xp, chosen = wave.backend.xp, np.flatnonzero(wanted).tolist()
    planes = wave.planes_of(chosen)
    grids = wave.layers.map(
        lambda _, pixels, *view: segmenter.to_grid(pixels, View(*view)),
        planes,
        *("pixels", *View._fields),
    )
    layouts = [
        Layout(s.scan.kind, s.scan.pixels.shape, s.scan.locate(s.seed) if s.seed else None)
        for s in (wave.subjects[case] for case in chosen)
    ]
    joined = segmenter.locate(grids, Cases(layouts, wave.backend))
    if wanted.all():
        return joined
    everywhere = xp.zeros((wave.shape[0], *joined.shape[1:]), np.uint8)
    everywhere[xp.asarray(planes)] = joined
    return everywhere


def survey_regions(wave: Wave[Subject], layers: Layers, sources: Sequence[Source]) -> list[Finding]:
    """A finding for each case. Waits for the regions' areas and boxes, which plan the rest."""

    def tally(_: slice, mask: Array, usable: Array) -> Array:
        return wave.backend.xp.stack([*plane_extents(mask), plane_extents(mask & usable).area], 1)

    table = to_host(layers.map(tally, np.arange(wave.shape[0]), "mask", "usable")).astype(np.int64)
    firsts, areas = wave.cases.edges[:-1], table[:, 0]
    specks = np.maximum.reduceat(areas, firsts) < LEAST_PIXELS
    table[(specks & (np.array(sources) == "automatic")).repeat(wave.cases.counts)] = 0

    number = np.arange(len(table)) - firsts.repeat(wave.cases.counts)
    drawn, beyond = areas[:, None] > 0, max(wave.shape)
    starts = np.minimum.reduceat(np.where(drawn, np.c_[number, table[:, 1:3]], beyond), firsts)
    stops = np.maximum.reduceat(np.c_[number + 1, table[:, 3:5]] * drawn, firsts)
    boxes = np.stack([np.minimum(starts, stops), stops], axis=2)
    middles = ((table[:, 1:3] + table[:, 3:5]) // 2).tolist()
    findings = []
    for case, (subject, source) in enumerate(zip(wave.subjects, sources, strict=True)):
        own = wave.cases.rows(case)
        largest = int(areas[own].argmax())
        row, column = middles[own.start + largest]
        centre = largest, row, column
        findings.append(
            Finding(subject, own.start, source, areas[own], table[own, 5], boxes[case], centre)
        )
    return findings


def pack_masks(layers: Layers, findings: Sequence[Finding], parcel: Parcel) -> None:
    """Send each region down as bits, cut to its box; `Finding.mask` unpacks it."""
    boxes = np.array([finding.box for finding in findings])
    starts, sizes = boxes[:, :, 0], boxes[:, :, 1] - boxes[:, :, 0]
    windows = np.c_[starts[:, 1:], sizes[:, 1:]]
    by_plane = windows.repeat(sizes[:, 0], axis=0)
    planes = np.concatenate([f.first + np.arange(*f.box[0]) for f in findings])
    bits = layers.map(lambda rows, mask: pack_boxes(mask, by_plane[rows]), planes, "mask")
    parcel.add("mask", bits, [f.arrays for f in findings], sizes[:, 0] * packed_bytes(windows))
