"""Test a saved model on a cohort that it has never seen."""

from collections.abc import Sequence

import numpy as np

from ovgpu.batch.options import BatchOptions
from ovgpu.batch.run import run_to_folder
from ovgpu.batch.workers.runner import Runner
from ovgpu.case import Case, Record
from ovgpu.errors import OvgpuError
from ovgpu.features.fingerprint import duplicate_pairs, has_landmarks
from ovgpu.io.files import PathLike
from ovgpu.io.output.owner import MODEL_EVALUATION
from ovgpu.model import Model, load_model
from ovgpu.study.annotations import annotated_follicles
from ovgpu.study.cohort import Cohort
from ovgpu.study.held_out import HeldOut
from ovgpu.study.outputs import Evaluation, Output, Workers
from ovgpu.study.predictions import Predictions, predict


def validate_model(
    cases: Sequence[Case],
    out: PathLike,
    path: PathLike,
    positive: str | None,
    ignore_masks: bool,
    options: BatchOptions | None,
) -> Evaluation:
    model = load_model(path)
    workflow = model.workflow
    if not workflow.follicles and not _has_known_labels(cases, model, path):
        ignore_masks = True  # Without labels, only the outlines can be tested.
    positive = positive or next((c.positive for c in model.classifiers.values()), None)
    settings = {
        "mode": "saved model",
        "ignore_masks": ignore_masks,
        "model_sha256": model.sha256,
        "training": model.summary,
    }
    output = Output(out, cases, MODEL_EVALUATION)
    with Runner(options) as runner:
        if workflow.follicles:
            cohort, samples, scans = annotated_follicles(cases, workflow, runner)
            held_out = HeldOut(cohort, 1, positive, samples.labels, scans, classes=model.classes)
        else:
            cohort = Cohort.identify(cases, workflow, runner)
            held_out = HeldOut(cohort, 1, positive, classes=model.classes)
        workers = Workers(runner.device, runner.most_workers)
    _require_unseen(cohort, model, path)
    if not has_landmarks(model.fingerprints):
        held_out.notes.append(
            "the model comes from ovgpu 0.1.0, and cannot recognise a cropped, mirrored or padded "
            "copy of a training scan: train it again to rule those out"
        )
    held_out.folds[0][:] = ""
    if workflow.follicles:
        held_out.headline = [predict(model.classifiers["follicle"], samples, held_out.classes)]
        return output.write(held_out, settings, workers, {})

    details = {"command": "evaluate", **settings, "workflow": workflow.model_dump(mode="json")}
    run = run_to_folder(model.scoring(ignore_masks), cases, out, options, details=details)
    for index in range(len(cases)):
        result = run.result(index)
        overlap = {name: array.copy() for name, array in result.arrays.items()}
        held_out.results[0][index] = Record(result.status, result.message, result.row, {}, overlap)
        if result.row.get("prediction"):
            _record(result, model, held_out.headline[0], index)
    return output.write_figures(held_out, settings, run, {})


def _has_known_labels(cases: Sequence[Case], model: Model, path: PathLike) -> bool:
    """Whether there are labels to test the model on. If not, there must be masks."""
    labels = {case.label for case in cases if case.label} if model.classifiers else set()
    if unknown := sorted(labels - set(model.classes)):
        raise OvgpuError(
            f"{path} knows the classes {', '.join(model.classes)}, but the manifest also has "
            f"{', '.join(unknown[:12])}: rename those labels, or choose the column with --label"
        )
    if not labels and not (model.segmenter and any(case.mask for case in cases)):
        wanted = ["`label`"] * bool(model.classifiers) + ["`mask`"] * bool(model.segmenter)
        raise OvgpuError(f"nothing to test {path} on: add a {' or a '.join(wanted)} column")
    return bool(labels)


def _require_unseen(cohort: Cohort, model: Model, path: PathLike) -> None:
    pairs = duplicate_pairs(cohort.fingerprints, model.fingerprints)
    if seen := [cohort.cases[index].id for index in cohort.readable[np.unique(pairs[:, 0])]]:
        raise OvgpuError(
            f"{path} was trained on {len(seen)} of these scans ({', '.join(seen[:10])}), so its "
            "figures would be too high: remove them and their patients' other scans from the "
            "manifest, or cross-validate with --workflow"
        )


def _record(result: Record, model: Model, predictions: Predictions, index: int) -> None:
    """Read a scored row back, with the class that it would have had without the band."""
    row, classifier = result.row, model.classifiers[str(result.row["region"])]
    own = np.array([row[f"p_{name}"] for name in classifier.classes], float)
    forced, _ = classifier.decide(own)
    predictions.probabilities[index] = [row.get(f"p_{name}") or 0 for name in model.classes]
    predictions.codes[index] = model.classes.index(forced)
    predictions.uncertain[index] = row["prediction"] != forced
    predictions.novelty[index] = row["novelty"]
