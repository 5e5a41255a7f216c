"""`ovgpu evaluate`: cross-validate a workflow, or test a saved model on a new cohort."""

from ovgpu.batch.options import BatchOptions
from ovgpu.errors import OvgpuError
from ovgpu.io.files import PathLike
from ovgpu.io.manifest.inputs import collect_cases
from ovgpu.io.values import class_name
from ovgpu.study.cross_validation import cross_validate
from ovgpu.study.external import validate_model
from ovgpu.study.outputs import Evaluation
from ovgpu.study.scheme import Scheme
from ovgpu.workflow import WorkflowLike, load_workflow


def evaluate(
    manifest: PathLike,
    out: PathLike,
    *,
    workflow: WorkflowLike | None = None,
    model: PathLike | None = None,
    label: str = "label",
    positive: str | None = None,
    folds: int | str | None = None,
    repeats: int = 1,
    holdout: str | None = None,
    ignore_masks: bool = False,
    options: BatchOptions | None = None,
) -> Evaluation:
    """Write ``metrics.json`` and the predictions behind it into the folder ``out``.

    ``folds`` is a number (5 by default), ``"patient"`` to leave out one patient at a time, or a
    column of the manifest, of which ``holdout`` may name the only value to test. With
    ``ignore_masks``, scans are outlined anyway and compared with their masks.
    """
    if options and options.shard:
        raise OvgpuError("evaluate needs the whole cohort at once, so it takes no shard")
    cases = collect_cases(manifest, label_column=label, exclude=out)
    positive = None if positive is None else class_name(positive)
    if model is None:
        scheme = Scheme.parse(folds, repeats, holdout)
        settings = load_workflow(workflow or "default")
        return cross_validate(cases, out, settings, scheme, positive, ignore_masks, options)
    if (workflow, folds, repeats, holdout) != (None, None, 1, None):
        raise OvgpuError(
            "--model tests a finished model on every case: "
            "leave out --workflow, --folds, --repeats and --holdout"
        )
    return validate_model(cases, out, model, positive, ignore_masks, options)
