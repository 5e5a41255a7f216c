"""Fit a segmenter to masks and classifiers to labels, and save one model file."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ovgpu import __version__
from ovgpu.backend import Device
from ovgpu.batch.options import BatchOptions
from ovgpu.batch.workers.runner import Runner
from ovgpu.case import Case, Record, patient_ids
from ovgpu.errors import OvgpuError
from ovgpu.follicles.settings import PCO
from ovgpu.io.modelfile import is_model_file
from ovgpu.learn.classifier import Classifier
from ovgpu.learn.fit import check_labels, fit_classifier
from ovgpu.learn.samples import Samples
from ovgpu.model import Model, load_model
from ovgpu.study.annotations import annotated_follicles
from ovgpu.study.cohort import Cohort
from ovgpu.study.labels import check_case_labels
from ovgpu.workflow import Workflow


@dataclass(frozen=True)
class Trained:
    """What `train` made, and what it had to leave out."""

    model: Model
    failures: dict[str, str]
    """The reason for each case that could not be used, by its id."""
    notes: list[str]


def train_model(
    cases: Sequence[Case],
    out: Path,
    workflow: Workflow,
    positive: str | None,
    options: BatchOptions | None,
) -> Trained:
    """Fit the segmenter if the cases have masks, and classifiers if they have labels."""
    _check_destination(out)
    if workflow.follicles:
        return _train_follicles(cases, workflow, out, positive or PCO, options)
    _check_cohort(cases, workflow, positive)

    with Runner(options) as runner:
        cohort = Cohort.read(cases, workflow, runner, segment=True)
        failures = _failures(cases, dict(enumerate(cohort.results)))
        samples, segmenter = {"given": cohort.samples("given")}, None
        if cohort.has_segmenter:
            segmenter, samples["automatic"], outlined = cohort.automatic(
                cohort.readable, cohort.readable[:0]
            )
            failures |= _failures(cases, outlined)
        else:
            samples["field_of_view"] = cohort.samples("field_of_view")
        samples, notes = _learnable(samples)
        fit = partial(_fit, workflow, positive, runner.device)
        fitted = runner.map(fit, samples.values(), "Fitting classifiers") if samples else []

    classifiers = dict(zip(samples, fitted, strict=True))
    notes += _classifier_notes(classifiers)
    summary = _summary(cohort, runner.device)
    Model(workflow, segmenter, classifiers, cohort.fingerprints, summary).save(out)
    return Trained(load_model(out), failures, [*_missing_columns(cases), *notes])


def _train_follicles(
    cases: Sequence[Case],
    workflow: Workflow,
    out: Path,
    positive: str,
    options: BatchOptions | None,
) -> Trained:
    with Runner(options) as runner:
        cohort, samples, _ = annotated_follicles(cases, workflow, runner)
        fit = partial(_fit, workflow, positive, runner.device)
        (classifier,) = runner.map(fit, [samples], "Fitting classifiers")
    summary = _summary(cohort, runner.device) | {"labels": Counter(samples.labels.tolist())}
    Model(workflow, None, {"follicle": classifier}, cohort.fingerprints, summary).save(out)
    failures = _failures(cases, dict(enumerate(cohort.results)))
    return Trained(load_model(out), failures, _classifier_notes({"follicle": classifier}))


def _check_destination(out: Path) -> None:
    """Fail before training if ``out`` cannot be written. Only a model file may be replaced."""
    if out.is_dir():
        raise OvgpuError(f"{out} is a folder: --out names the model file, such as model.ovgpu")
    if out.is_file() and out.stat().st_size and not is_model_file(out):
        raise OvgpuError(f"{out} exists and is not a model: give --out another name")
    out.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(out.parent, os.W_OK):
        raise OvgpuError(f"{out.parent} is not writable: give --out another folder")


def _check_cohort(cases: Sequence[Case], workflow: Workflow, positive: str | None) -> None:
    if any(case.label for case in cases):
        check_case_labels(cases, positive)
    elif not (
        workflow.segmenter and (not workflow.segmenter.trainable or any(c.mask for c in cases))
    ):
        wanted = "a `label` or a `mask` column" if workflow.segmenter else "a `label` column"
        raise OvgpuError(f"nothing to learn from: {workflow.name} needs {wanted}.")


def _missing_columns(cases: Sequence[Case]) -> list[str]:
    """A note for each column that no case has, in case it is there under another name."""
    others = ", ".join(cases[0].extra)
    hint = f" (the manifest's other columns: {others})" if others else ""
    outcomes = {
        "label": "the model gives no probabilities; --label names another column",
        "mask": "no segmenter is trained",
        "patient": "each scan counts as a patient of its own",
    }
    return [
        f"no case has a `{column}`, so {outcome}{hint}"
        for column, outcome in outcomes.items()
        if not any(getattr(case, column) for case in cases)
    ]


def _classifier_notes(classifiers: Mapping[str, Classifier]) -> list[str]:
    notes = [*dict.fromkeys(note for c in classifiers.values() for note in c.summary["notes"])]
    for source, classifier in classifiers.items():
        skill = classifier.summary["held_out"]
        if not skill["better_than_chance"]:
            notes.append(
                f"the classifier for {source} regions is no better than chance on held-out "
                f"patients (AUC {skill['auc']:.2f}, p = {skill['p_value']:.2f}), so it predicts "
                "`uncertain` for every case: add patients, or try other features"
            )
    return notes


def _failures(cases: Sequence[Case], results: dict[int, Record]) -> dict[str, str]:
    return {cases[i].id: r.message for i, r in results.items() if r.status == "failed"}


def _learnable(by_source: dict[str, Samples]) -> tuple[dict[str, Samples], list[str]]:
    """The sources whose regions can train a classifier, and what the user should know."""
    kept, notes, obstacles = {}, [], []
    for source, samples in by_source.items():
        labelled, described = samples.labels != "", samples.planes > 0
        if not labelled.any() or (source == "given" and not described.any()):
            continue
        try:
            check_labels(samples.labels[described], samples.groups[described])
        except OvgpuError as error:
            obstacles.append(f"no classifier for {source} regions: {error}")
            continue
        kept[source] = samples.take_cases(described)
        if left_out := int((labelled & ~described).sum()):
            notes.append(f"{left_out} labelled cases have no {source} region to learn from")
    if obstacles and not kept:
        raise OvgpuError("; ".join(obstacles))
    return kept, obstacles + notes


def _fit(workflow: Workflow, positive: str | None, device: Device, samples: Samples) -> Classifier:
    return fit_classifier(
        samples, workflow.learn, positive=positive, device=device, seed=workflow.seed
    )


def _summary(cohort: Cohort, device: Device) -> dict[str, Any]:
    used = [cohort.cases[index] for index in cohort.readable]
    return {
        "ovgpu": __version__,
        "device": device,
        "cases": len(used),
        "patients": len(set(patient_ids(used))),
        "masks": sum(case.mask is not None for case in used),
        "labels": Counter(case.label for case in used if case.label),
        "kinds": Counter(cohort.results[index].row["kind"] for index in cohort.readable),
        "synthetic": all(case.path.name.startswith("synthetic-") for case in used),
    }
