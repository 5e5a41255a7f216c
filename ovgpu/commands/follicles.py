"""`ovgpu follicles`: count and size follicles, and apply a rule for polycystic morphology."""

from collections.abc import Sequence
from typing import Any

from ovgpu.batch.options import BatchOptions
from ovgpu.batch.run import Run, run_to_folder
from ovgpu.batch.store.keys import digest
from ovgpu.errors import OvgpuError
from ovgpu.follicles.rules import RULES
from ovgpu.follicles.settings import DEFAULT_RULE, PCO, RuleName
from ovgpu.follicles.texture import feature_names
from ovgpu.io.files import PathLike
from ovgpu.io.manifest.inputs import collect_cases
from ovgpu.pipeline.tasks.follicles import Counting, FollicleModel
from ovgpu.report.cases import write_cases_report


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
    labeller = None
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
        labeller = FollicleModel(settings, classifier)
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
    task = Counting(digest("follicles", rule, details.get("model_sha256")), rule, labeller)
    return run_to_folder(task, cases, out, options, details=details, finish=write_cases_report)
