"""`ovgpu follicles`: count and size follicles, and apply a rule for polycystic morphology."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import Device, get_backend
from ovgpu.batch.options import BatchOptions
from ovgpu.batch.run import Run, run_to_folder
from ovgpu.batch.store.keys import digest
from ovgpu.case import Case, Cell, Record
from ovgpu.errors import OvgpuError
from ovgpu.follicles.rules import RULES, is_antral
from ovgpu.follicles.search import Search
from ovgpu.follicles.settings import DEFAULT_RULE, OTHER, PCO, FollicleSettings, RuleName
from ovgpu.follicles.survey import Survey, survey
from ovgpu.follicles.texture import feature_names, follicle_features
from ovgpu.io import spool
from ovgpu.io.files import PathLike
from ovgpu.io.manifest.inputs import collect_cases
from ovgpu.io.masks.read import read_mask
from ovgpu.io.masks.write import encode_mask
from ovgpu.jobs import each_case
from ovgpu.pipeline.slabs import Slabs
from ovgpu.report.cases import write_cases_report
from ovgpu.report.picture import picture
from ovgpu.scan import Scan

if TYPE_CHECKING:
    from ovgpu.learn.classifier import Classifier


@dataclass(frozen=True)
class FollicleModel:
    """What labels a follicle PCO or not."""

    settings: FollicleSettings
    classifier: "Classifier"
    sha256: str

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


@dataclass(frozen=True)
class FollicleJob:
    rule: RuleName
    model: FollicleModel | None = None

    @property
    def key(self) -> str:
        return digest("follicles", self.rule, self.model.sha256 if self.model else None)

    @property
    def columns(self) -> list[str]:
        counts = ["follicle_count", "follicles_found", *["pco_count"] * bool(self.model)]
        return [*counts, "largest_follicle_mm", "ovary_volume_ml", "pcom", "rule", "reason", "mask"]

    def __call__(self, cases: Sequence[Case], device: Device) -> list[Record]:
        return each_case(partial(self._count, device=device), cases, device)

    def _count(self, case: Case, scan: Scan, *, device: Device) -> Record:
        rule, model = RULES[self.rule], self.model
        search = Search(scan, read_mask(case.mask, scan, merge=True) if case.mask else None, device)
        labeller = partial(model.label, device=device) if model else None
        threshold = model.settings.threshold if model and rule.by_model else None
        try:
            found = survey(search, rule, labeller, threshold)
        except OvgpuError as error:
            raise OvgpuError(f"{case.path}: {error}") from None

        diameters = found.sizes.diameter
        row: dict[str, Cell] = {
            "follicles_found": len(diameters),
            "ovary_volume_ml": found.volume_ml,
            "pcom": found.verdict.pcom,
            "rule": self.rule,
            "reason": found.verdict.reason,
        }
        if found.scaled:
            row["follicle_count"] = int(is_antral(diameters).sum())
            row["largest_follicle_mm"] = float(diameters.max()) if diameters.size else None
        if found.pco:
            row["pco_count"] = int(found.pco[1].sum())
        labels = spool.allocate(scan.pixels.shape, np.min_scalar_type(len(diameters)))
        labels[found.first_plane :][: len(found.labels)] = found.labels
        # A volume is shown through its largest follicle.
        centres = found.sizes.centre
        plane = found.first_plane + round(centres[0, 0] if len(centres) else len(found.labels) // 2)
        return Record(
            "ok",
            "; ".join((*scan.notes, *found.notes)),
            row,
            tables={"follicles.csv": _table(found, flat=search.flat)},
            mask=encode_mask(labels, scan),
            picture=picture(Slabs(scan, get_backend(device)), labels, plane),
        )


def _table(found: Survey, *, flat: bool) -> dict[str, NDArray[Any]]:
    """A row a follicle. Without a scale, no length is given in millimetres."""
    sizes = found.sizes

    def known(values: NDArray[Any], condition: bool) -> NDArray[Any]:
        return np.where(condition, values, np.nan)

    table = {
        "follicle": np.arange(1, len(sizes.size) + 1),
        "diameter_mm": known(sizes.diameter, found.scaled),
        "volume_ml": known(sizes.size / 1000, found.scaled and not flat),
        "plane": sizes.centre[:, 0] + found.first_plane,
        "row": sizes.centre[:, 1],
        "column": sizes.centre[:, 2],
        **{f"axis_{i}_mm": known(axis, found.scaled) for i, axis in enumerate(sizes.axes.T, 1)},
        "area_mm2": known(sizes.size, found.scaled and flat),
        "diameter_px": known(sizes.diameter, not found.scaled),
    }
    if found.pco:
        table |= {"prediction": np.where(found.pco[1], PCO, OTHER), "p_pco": found.pco[0]}
    return table


def count_follicles(
    inputs: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    model: PathLike | None = None,
    rule: RuleName = DEFAULT_RULE,
    options: BatchOptions | None = None,
) -> Run:
    """Count the follicles of files, folders or one manifest, into the folder ``out``.

    A manifest's ``mask`` is the ovary. ``model``, trained with the ``pcos`` workflow, also labels
    each follicle PCO or not. Calling it again resumes the run.
    """
    if rule not in RULES:
        raise OvgpuError(f"the rule is one of {', '.join(RULES)}, not {rule!r}")
    details: dict[str, Any] = {"command": "follicles", "rule": rule}
    job = FollicleJob(rule)
    if model is not None:
        from ovgpu.model import load_model

        loaded = load_model(model)
        settings, classifier = loaded.workflow.follicles, loaded.classifiers.get("follicle")
        if settings is None or classifier is None:
            raise OvgpuError(
                f"{model}: this is a lesion model, and a lesion's outline is not the ovary. "
                "Leave --model out, or give one trained with --workflow pcos."
            )
        if PCO not in classifier.classes or set(classifier.features) - {*feature_names(settings)}:
            raise OvgpuError(f"{model}: its classifier does not fit its workflow. Train it again.")
        job = FollicleJob(rule, FollicleModel(settings, classifier, loaded.sha256))
        details |= {
            "model_sha256": loaded.sha256,
            "training": loaded.summary,
            "workflow": loaded.workflow.model_dump(mode="json"),
        }
    elif RULES[rule].by_model:
        raise OvgpuError(
            f"{rule} counts the follicles that a classifier labels PCO: "
            "give --model, trained with --workflow pcos."
        )
    cases = collect_cases(inputs, exclude=out)
    return run_to_folder(job, cases, out, options, details=details, finish=write_cases_report)
