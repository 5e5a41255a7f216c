"""Find each scan's region."""

from collections.abc import Iterator, Sequence

import numpy as np

from ovgpu.backend import Array, to_host
from ovgpu.pipeline.finding import LEAST_PIXELS, Finding, Source, Subject
from ovgpu.pipeline.slabs import Planes, Slabs
from ovgpu.preprocess.view import View
from ovgpu.segment.base import Segmenter

_DETECTED_AT_ONCE = {"cpu": 256, "gpu": 8192}


def outline(
    subjects: Sequence[Subject], scans: Sequence[Slabs], segmenter: Segmenter | None
) -> list[Finding]:
    bare = [i for i, subject in enumerate(subjects) if subject.mask is None]
    joined: dict[int, Array] = {}
    if segmenter and bare:
        lesions = _lesions([subjects[i] for i in bare], [scans[i] for i in bare], segmenter)
        joined = dict(zip(bare, lesions, strict=True))
    return [
        _region(slabs, subject.mask, segmenter, joined.get(index))
        for index, (subject, slabs) in enumerate(zip(subjects, scans, strict=True))
    ]


def usable(slabs: Slabs, planes: Planes, view: View, mask: Array) -> Array:
    """Where there are echoes. A mask overrules the fan, but not calipers, text or colour."""
    beyond = mask & ~view.fan
    if slabs.scan.valid is not None:
        beyond &= slabs.take(slabs.scan.valid, planes)
    return view.clean | beyond


def _lesions(
    subjects: Sequence[Subject], scans: Sequence[Slabs], segmenter: Segmenter
) -> Iterator[Array]:
    """Each scan's lesion on the segmenter's grid, where all their planes share one stack."""
    backend = scans[0].backend
    xp, step = backend.xp, _DETECTED_AT_ONCE[backend.device]
    parts = (segmenter.to_grid(pixels, view) for s in scans for _, pixels, view in s.walk())
    grids = xp.concatenate(list(parts))
    starts = range(0, len(grids), step)
    evidence = xp.concatenate([segmenter.detect(grids[i : i + step]) for i in starts])
    start = 0
    for subject in subjects:
        scan = subject.scan
        own = slice(start, start := start + len(scan.pixels))
        yield segmenter.join(
            evidence[own],
            grids[own],
            kind=scan.kind,
            shape=scan.pixels.shape,
            seed=scan.locate(subject.seed) if subject.seed else None,
        )


def _region(
    slabs: Slabs, given: Array | None, segmenter: Segmenter | None, joined: Array | None
) -> Finding:
    xp = slabs.backend.xp
    source: Source = "given" if given is not None else "automatic" if segmenter else "field_of_view"
    counts, rows, columns = [], [], []

    def masks() -> Iterator[tuple[Planes, Array]]:
        for planes, _, view in slabs.walk():
            if given is not None:
                mask = slabs.take(given, planes)
            elif segmenter and joined is not None:
                mask = segmenter.to_scan(joined[planes], view)
            else:
                mask = view.fan
            echoes = mask & usable(slabs, planes, view, mask)
            counts.append(xp.stack([_areas(mask), _areas(echoes)]))
            shadow = mask.any(axis=0)
            rows.append(shadow.any(axis=1))
            columns.append(shadow.any(axis=0))
            yield planes, mask

    mask = slabs.gather(masks())
    areas, usable_areas = to_host(xp.concatenate(counts, axis=1)).astype(np.int64)
    if source == "automatic" and areas.max() < LEAST_PIXELS:  # a speck is no lesion
        mask[...], areas[:], usable_areas[:] = False, 0, 0
    profiles = areas > 0, *(to_host(xp.stack(parts).any(axis=0)) for parts in (rows, columns))
    box = np.array([(p.argmax(), len(p) - p[::-1].argmax()) for p in profiles])
    return Finding(slabs, source, mask, areas, usable_areas, box)


def _areas(mask: Array) -> Array:
    # Narrow sums down the columns vectorise, and are several times faster than one wide sum.
    return mask.view(np.uint8).sum(axis=1, dtype=np.uint16).sum(axis=1)
