"""Count and size follicles, and apply a rule for polycystic morphology."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import Array, Device, to_host
from ovgpu.case import Case, Cell, Record
from ovgpu.errors import OvgpuError
from ovgpu.follicles.rules import RULES, is_antral
from ovgpu.follicles.search import Search
from ovgpu.follicles.settings import OTHER, PCO, FollicleSettings, RuleName
from ovgpu.follicles.survey import Survey, survey
from ovgpu.follicles.texture import feature_names, follicle_features
from ovgpu.io import spool
from ovgpu.io.masks.read import read_mask
from ovgpu.io.masks.write import encode_mask
from ovgpu.kernels.tallies import plane_extents
from ovgpu.learn.classifier import Classifier
from ovgpu.learn.decision import UNCERTAIN
from ovgpu.pipeline.finding import Parcel, outside_notes
from ovgpu.pipeline.layers import upload
from ovgpu.pipeline.picture import Shot, draw_tiles, encode_picture
from ovgpu.pipeline.stages import Task
from ovgpu.pipeline.subject import OneRegion
from ovgpu.pipeline.wave import Wave
from ovgpu.preprocess.frame import Frame
from ovgpu.scan import Scan
from ovgpu.segment.base import Point


@dataclass(frozen=True)
class FollicleModel:
    """What labels a follicle PCO or not."""

    settings: FollicleSettings
    classifier: Classifier

    def label(
        self, pixels: NDArray[np.uint8], labels: NDArray[Any], *, device: Device
    ) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        names, classifier = feature_names(self.settings), self.classifier
        values = follicle_features(pixels, labels, self.settings, device)
        values = values[:, [names.index(name) for name in classifier.features]]
        scores = [classifier.score_rows(row[None], np.ones(1)) for row in values]
        column = classifier.classes.index(PCO)
        probabilities = np.array([score.probabilities[column] for score in scores])
        return probabilities, np.array([score.forced == PCO for score in scores], bool)


@dataclass(frozen=True, eq=False)
class OvaryScan(OneRegion):
    """Its ``mask`` is the ovary."""

    path: Path = field(kw_only=True)


@dataclass(frozen=True, eq=False)
class Counted:
    found: Survey
    flat: bool
    labels: NDArray[Any]
    """On the grid of the scan's part."""
    outside: float
    """The share of the ovary's mask that lies outside the field of view."""
    tiles: dict[str, NDArray[Any]] = field(default_factory=dict)

    @property
    def centre(self) -> Point:
        """Of the largest follicle, through which the scan is shown."""
        found = self.found
        middle = np.floor_divide(found.labels.shape, 2)
        plane, row, column = np.rint([*found.sizes.centre, middle][0]).astype(int).tolist()
        return found.first_plane + plane, row, column


@dataclass(frozen=True)
class Counting(Task[OvaryScan, Counted | OvgpuError]):
    """The wave shares its upload, field of view and pictures. The finder takes a case at a time."""

    key: str
    rule: RuleName
    model: FollicleModel | None = None

    @property
    def columns(self) -> list[str]:
        counts = ["follicle_count", "follicles_found", *["pco_count"] * bool(self.model)]
        return [
            "beam",
            *counts,
            "largest_follicle_mm",
            "ovary_volume_ml",
            "pcom",
            "rule",
            "reason",
            "mask",
        ]

    def read(self, case: Case, scan: Scan) -> OvaryScan:
        ovary = read_mask(case.mask, scan, merge=True) if case.mask else None
        return OvaryScan(scan, ovary, beam=case.beam, path=case.path)

    def compute(self, wave: Wave[OvaryScan]) -> Sequence[Counted | OvgpuError]:
        results = [self._count(wave, case) for case in range(len(wave))]
        counted = [result if isinstance(result, Counted) else None for result in results]
        if any(counted):
            labels, parcel = wave.stacked([c.labels if c else None for c in counted]), Parcel()
            layers = wave.layers.extended(lambda at, _: {"mask": upload(labels, at, wave.backend)})
            places = zip(wave.parts, wave.planes.edges.tolist(), counted, strict=False)
            shots = [Shot(part.scan, first, c.centre, c.tiles) for part, first, c in places if c]
            draw_tiles(layers, shots, parcel)
            parcel.deliver()
        return results

    def _count(self, wave: Wave[OvaryScan], case: int) -> Counted | OvgpuError:
        rule, model, search = RULES[self.rule], self.model, search_in(wave, case)
        labeller = partial(model.label, device=wave.backend.device) if model else None
        threshold = model.settings.threshold if model and rule.by_model else None
        try:
            found = survey(search, rule, labeller, threshold)
        except OvgpuError as error:
            return error
        labels = spool.allocate(search.scan.pixels.shape, np.min_scalar_type(len(found.sizes.size)))
        labels[found.first_plane :][: len(found.labels)] = found.labels
        return Counted(found, search.flat, labels, _outside_fan(wave, case))

    def finish(self, subject: OvaryScan, computed: Counted | OvgpuError) -> Record:
        if isinstance(computed, OvgpuError):
            return Record("failed", f"{subject.path}: {computed}")
        found, diameters = computed.found, computed.found.sizes.diameter
        frame = subject.parts[0].frame
        labels = spool.allocate(subject.scan.pixels.shape, computed.labels.dtype)
        planes = slice(found.first_plane, found.first_plane + len(found.labels))
        frame.view(labels)[planes] = found.labels
        row: dict[str, Cell] = {
            "beam": str(subject.beam),
            "follicles_found": len(diameters),
            "ovary_volume_ml": found.volume_ml,
            "pcom": found.verdict.pcom,
            "rule": self.rule,
            "reason": found.verdict.reason,
        }
        if found.scaled:
            row["follicle_count"] = int(is_antral(diameters).sum())
            row["largest_follicle_mm"] = float(diameters.max()) if diameters.size else None
        table = _table(found, frame, flat=computed.flat)
        if self.model and self.model.classifier.decision.abstains:
            table["prediction"] = np.full(len(diameters), UNCERTAIN)
            if RULES[self.rule].by_model:
                row |= {"pcom": "indeterminate", "reason": "the model is no better than chance"}
        elif found.pco:
            row["pco_count"] = int(found.pco[1].sum())
        return Record(
            "ok",
            "; ".join((*outside_notes(computed.outside), *subject.scan.notes, *found.notes)),
            row,
            tables={"follicles.csv": table},
            mask=encode_mask(labels, subject.scan),
            picture=encode_picture(computed.tiles),
        )


def _outside_fan(wave: Wave[OvaryScan], case: int) -> float:
    if wave.parts[case].labels is None:
        return 0.0

    def areas(_: slice, given: Array, fan: Array) -> Array:
        ovary = given > 0
        return wave.backend.xp.stack([plane_extents(m).area for m in (ovary & ~fan, ovary)], axis=1)

    table = wave.layers.map(areas, wave.planes.rows_of([case]), "given", "fan")
    outside, whole = to_host(table).sum(axis=0).tolist()
    return outside / whole


def search_in(wave: Wave[Any], case: int) -> Search:
    """For a wave of `OneRegion` subjects."""
    part = wave.parts[case]
    ovary = None if part.labels is None else part.labels.view(np.bool_)
    return Search(part.scan, ovary, partial(wave.crop, case))


def _table(found: Survey, frame: Frame, *, flat: bool) -> dict[str, NDArray[Any]]:
    """A row a follicle. Without a scale, no length is given in millimetres."""
    sizes = found.sizes
    centres = sizes.centre + np.array([found.first_plane, 0, 0])

    def known(values: NDArray[Any], condition: bool) -> NDArray[Any]:
        return np.where(condition, values, np.nan)

    table = {
        "follicle": np.arange(1, len(sizes.size) + 1),
        "diameter_mm": known(sizes.diameter, found.scaled),
        "volume_ml": known(sizes.size / 1000, found.scaled and not flat),
        **dict(zip(("plane", "row", "column"), frame.to_file(centres.T), strict=True)),
        **{f"axis_{i}_mm": known(axis, found.scaled) for i, axis in enumerate(sizes.axes.T, 1)},
        "area_mm2": known(sizes.size, found.scaled and flat),
        "diameter_px": known(sizes.diameter, not found.scaled),
    }
    if found.pco:
        table |= {"prediction": np.where(found.pco[1], PCO, OTHER), "p_pco": found.pco[0]}
    return table
