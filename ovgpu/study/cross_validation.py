"""Cross-validation: in each fold, all that `train` does and then all that `score` does."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ovgpu.backend import Device
from ovgpu.batch.options import BatchOptions
from ovgpu.batch.workers.runner import Runner
from ovgpu.case import Case, Record
from ovgpu.errors import OvgpuError
from ovgpu.follicles.settings import PCO
from ovgpu.io.files import PathLike
from ovgpu.learn.folds import Split
from ovgpu.learn.samples import Samples
from ovgpu.pipeline.finding import Source
from ovgpu.study.annotations import annotated_follicles
from ovgpu.study.cohort import Cohort, outcome
from ovgpu.study.held_out import HeldOut
from ovgpu.study.labels import check_case_labels
from ovgpu.study.outputs import Evaluation, Output, Workers
from ovgpu.study.predictions import Tested, run_fold
from ovgpu.study.scheme import Fold, Scheme
from ovgpu.workflow import Workflow


class _Task(NamedTuple):
    """One classifier to fit and test. Its split counts units: cases, or follicles."""

    fold: Fold
    source: str
    split: Split
    samples: Samples | None = None
    """Only where they differ from fold to fold."""


def cross_validate(
    cases: Sequence[Case],
    out: PathLike,
    workflow: Workflow,
    scheme: Scheme,
    positive: str | None,
    ignore_masks: bool,
    options: BatchOptions | None,
) -> Evaluation:
    column = scheme.column(cases)
    labelled = [case for case in cases if case.label]
    notes = []
    if workflow.follicles:
        positive = positive or PCO
    elif labelled:
        notes += check_case_labels(cases, positive)
        bare = sum(case.mask is None for case in labelled)
        if 0 < bare < len(labelled) and not ignore_masks:
            notes.append(
                f"{bare} labelled cases have no mask, so all are tested as with --ignore-masks: "
                "having a mask could betray the label. To test given masks, remove those rows"
            )
        ignore_masks = ignore_masks or bare > 0
    elif workflow.segmenter and any(case.mask for case in cases):
        ignore_masks = True  # Without labels, only the outlines can be tested.
    else:
        raise OvgpuError(
            f"nothing to evaluate {workflow.name} on: the manifest needs a `label` column"
            + (" or a `mask` column" if workflow.segmenter else "")
        )
    output = Output(out, cases, "evaluate")

    with Runner(options) as runner:
        shared: dict[str, Samples] = {}
        if workflow.follicles:
            cohort, shared["follicle"], scans = annotated_follicles(cases, workflow, runner)
            held_out = HeldOut(cohort, scheme.repeats, positive, shared["follicle"].labels, scans)
        else:
            cohort = Cohort.read(cases, workflow, runner, segment=ignore_masks)
            held_out = HeldOut(cohort, scheme.repeats, positive)
        folds, moved = scheme.plan(held_out.scan_labels, cohort.groups, column, workflow.seed)
        held_out.notes += notes + moved
        if workflow.follicles:
            tasks = [_Task(fold, "follicle", held_out.units(fold.split)) for fold in folds]
        else:
            tasks = _outline(cohort, folds, ignore_masks, shared, held_out)
        tasks = [task for task in tasks if (held_out.labels[task.split.test] != "").any()]
        run = partial(_run, shared, workflow, held_out.classes, held_out.positive, runner.device)
        tested = runner.map(run, tasks, "Folds") if tasks else []
        workers = Workers(runner.device, runner.most_workers)

    for fold in folds:
        held_out.folds[fold.repeat][fold.split.test] = fold.name
    for task, part in zip(tasks, tested, strict=True):
        held_out.add(task.fold.repeat, task.split.test, part.headline, part.rivals)
        held_out.notes += [note for note in part.summary["notes"] if "cuML" in note]
    if chance := sum(not part.summary["held_out"]["better_than_chance"] for part in tested):
        held_out.notes.append(
            f"in {chance} of {len(tested)} folds the classifier was no better than chance in "
            "training, so that it called every case uncertain"
        )
    settings = {"mode": "cross-validation", **asdict(scheme), "ignore_masks": ignore_masks}
    return output.write(held_out, settings, workers, _choices(tasks, tested))


def _outline(
    cohort: Cohort,
    folds: Sequence[Fold],
    ignore_masks: bool,
    shared: dict[str, Samples],
    held_out: HeldOut,
) -> list[_Task]:
    """Record what each test case's region is, fitting a segmenter a fold where one is needed."""
    source: Source = "given"
    if ignore_masks:
        source = "automatic" if cohort.has_segmenter else "field_of_view"
    if source != "automatic":
        shared[source] = cohort.samples(source)
    counted = np.array([bool(case.mask or case.label) for case in cohort.cases])
    tasks = []
    for fold in folds:
        split = Split(fold.split.train, fold.split.test[counted[fold.split.test]])
        samples, outlined = None, dict[int, Record]()
        if source == "automatic" and split.test.size:
            _, samples, outlined = cohort.automatic(*split)
        for case in split.test.tolist():
            result = outlined.get(case, cohort.results[case])
            held_out.results[fold.repeat][case] = outcome(result, source)
        tasks.append(_Task(fold, source, split, samples))
    return tasks


def _run(
    shared: Mapping[str, Samples],
    workflow: Workflow,
    classes: Sequence[str],
    positive: str | None,
    device: Device,
    task: _Task,
) -> Tested:
    try:
        return run_fold(
            task.samples or shared[task.source],
            task.split,
            workflow.learn,
            classes=classes,
            positive=positive,
            device=device,
            seed=workflow.seed + task.fold.repeat,
        )
    except OvgpuError as error:
        raise OvgpuError(f"with fold {task.fold.name} held out, {error}") from None


def _choices(tasks: Sequence[_Task], tested: Sequence[Tested]) -> dict[str, Any]:
    """What training chose in each fold, and how often it chose each feature."""
    counts = Counter(name for part in tested for name in part.summary["features"])
    return {
        "features": [{"name": name, "folds": count} for name, count in counts.most_common()],
        "folds": [
            {
                "repeat": task.fold.repeat,
                "fold": task.fold.name,
                "region": task.source,
                "training_cases": part.summary["cases"],
                "test_cases": len(task.split.test),
                **{key: part.summary[key] for key in ("chosen", "tuned", "threshold", "held_out")},
            }
            for task, part in zip(tasks, tested, strict=True)
        ],
    }
