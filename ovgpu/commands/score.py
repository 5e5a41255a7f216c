"""`ovgpu score`: outline, measure and classify scans with a trained model."""

from collections.abc import Sequence

from ovgpu.batch.options import BatchOptions
from ovgpu.batch.run import Run, run_to_folder
from ovgpu.io.files import PathLike
from ovgpu.io.manifest.inputs import collect_cases
from ovgpu.model import load_model
from ovgpu.report.cases import write_cases_report


def score(
    inputs: PathLike | Sequence[PathLike],
    model: PathLike,
    out: PathLike,
    *,
    ignore_masks: bool = False,
    options: BatchOptions | None = None,
) -> Run:
    """Score files, folders or one manifest with a model file, into the folder ``out``.

    With ``ignore_masks``, scans are outlined anyway and compared with their masks by Dice.
    Calling it again resumes the run.
    """
    loaded = load_model(model)
    task = loaded.scoring(ignore_masks)
    details = {
        "command": "score",
        "ignore_masks": ignore_masks,
        "model_sha256": loaded.sha256,
        "classes": loaded.classes,
        "positive": next((c.positive for c in loaded.classifiers.values()), None),
        "training": loaded.summary,
        "workflow": loaded.workflow.model_dump(mode="json"),
    }
    cases = collect_cases(inputs, exclude=out)
    return run_to_folder(task, cases, out, options, details=details, finish=write_cases_report)
