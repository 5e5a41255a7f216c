"""Find each scan's regions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import Array, to_host
from ovgpu.kernels.groups import Groups
from ovgpu.kernels.masks import pack_boxes, packed_bytes
from ovgpu.kernels.tallies import plane_extents
from ovgpu.pipeline.finding import LEAST_PIXELS, Finding, Parcel, Source
from ovgpu.pipeline.layers import Layers, Planes, Stacks
from ovgpu.pipeline.subject import Subject
from ovgpu.pipeline.wave import Wave
from ovgpu.preprocess.view import View
from ovgpu.segment.base import Cases, Layout, Segmenter

REGION = ("pixels", "mask", "usable")
"""The layers that make a `Region`."""


class _Outline(NamedTuple):
    part: int
    source: Source
    number: int
    """Its label in a given mask, or else 0."""


def outline(
    wave: Wave[Subject], sources: Sequence[Source], segmenter: Segmenter | None
) -> tuple[Layers, list[Finding]]:
    """A finding for each outline of each part, whose regions come from ``sources``.

    The layers hold a part's planes once for each of its findings, with that one's ``mask``, and
    with ``usable``, where the scan has echoes.
    """
    xp = wave.backend.xp
    bare = [part for part, source in enumerate(sources) if source == "automatic"]
    joined, counts = None, np.ones(len(sources), int)
    if segmenter and bare:
        joined, owners = _lesions(wave, bare, segmenter)
        counts[bare] = np.bincount(owners)
    outlines = [
        _Outline(index, source, number)
        for index, (part, source) in enumerate(zip(wave.parts, sources, strict=True))
        for number in (part.lesions or [1] if source == "given" else [0] * counts[index])
    ]
    parts = [own.part for own in outlines]
    planes = Groups(wave.planes.counts[parts], wave.backend)
    numbers = np.array([own.number for own in outlines], np.uint8).repeat(planes.counts)
    if joined is not None and numbers.any():
        everywhere = xp.zeros((len(numbers), *joined.shape[1:]), np.uint8)
        everywhere[xp.asarray(np.flatnonzero(numbers == 0))] = joined
        joined = everywhere

    def masks(rows: Planes, stacks: Stacks) -> Stacks:
        view = View(*(stacks[name] for name in View._fields))
        mask = view.fan
        if segmenter and joined is not None:
            mask = segmenter.to_scan(joined[rows], view)
        if not numbers.any():
            return {"mask": mask, "usable": view.clean}
        number = xp.asarray(numbers[rows])[:, None, None]
        given = stacks["given"] == number
        mask = given if numbers.all() else xp.where(number > 0, given, mask)
        # A given mask overrules the fan, but not calipers, text or colour.
        outside = mask & ~view.fan
        beyond = outside & stacks["valid"] if "valid" in stacks else outside
        return {"mask": mask, "usable": view.clean | beyond, "outside": outside}

    repeated = len(outlines) > len(sources)
    layers = wave.layers.gathered(wave.planes.rows_of(parts)) if repeated else wave.layers
    layers = layers.extended(masks)
    return layers, _survey(wave, layers, outlines, planes)


def _lesions(
    wave: Wave[Subject], chosen: list[int], segmenter: Segmenter
) -> tuple[Array, NDArray[np.intp]]:
    grids = wave.layers.map(
        lambda _, pixels, *view: segmenter.to_grid(pixels, View(*view)),
        wave.planes.rows_of(chosen),
        *("pixels", *View._fields),
    )
    parts = (wave.parts[index] for index in chosen)
    layouts = [Layout(part.scan.kind, part.scan.pixels.shape, part.seed) for part in parts]
    return segmenter.locate(grids, Cases(layouts, wave.backend))


def _survey(
    wave: Wave[Subject], layers: Layers, outlines: Sequence[_Outline], planes: Groups
) -> list[Finding]:
    """Waits for the regions' areas and boxes, from which the host plans the rest."""

    def tally(_: slice, mask: Array, usable: Array, *outside: Array) -> Array:
        areas = (plane_extents(stack).area for stack in (mask & usable, *outside))
        return wave.backend.xp.stack([*plane_extents(mask), *areas], axis=1)

    names = ["mask", "usable", *["outside"] * any(own.number for own in outlines)]
    table = to_host(layers.map(tally, np.arange(layers.shape[0]), *names)).astype(np.int64)
    firsts, areas = planes.edges[:-1], table[:, 0]
    specks = np.maximum.reduceat(areas, firsts) < LEAST_PIXELS
    table[(specks & [own.source == "automatic" for own in outlines]).repeat(planes.counts)] = 0

    plane = np.arange(len(table)) - firsts.repeat(planes.counts)
    drawn, beyond = areas[:, None] > 0, max(layers.shape)
    starts = np.minimum.reduceat(np.where(drawn, np.c_[plane, table[:, 1:3]], beyond), firsts)
    stops = np.maximum.reduceat(np.c_[plane + 1, table[:, 3:5]] * drawn, firsts)
    boxes = np.stack([np.minimum(starts, stops), stops], axis=2)
    middles = ((table[:, 1:3] + table[:, 3:5]) // 2).tolist()
    outside = np.add.reduceat(table[:, 6:].sum(axis=1), firsts).tolist()
    findings = []
    for index, (part, source, number) in enumerate(outlines):
        own = planes.rows(index)
        largest = int(areas[own].argmax())
        row, column = middles[own.start + largest]
        finding = Finding(
            subject=wave.subjects[wave.owners[part]],
            part=wave.parts[part],
            first=own.start,
            source=source,
            number=number,
            areas=areas[own],
            usable_areas=table[own, 5],
            outside=outside[index],
            box=boxes[index],
            centre=(largest, row, column),
        )
        findings.append(finding)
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
