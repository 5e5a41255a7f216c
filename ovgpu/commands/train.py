"""`ovgpu train`: fit a segmenter to masks and classifiers to labels, and save one model file."""

from pathlib import Path

from ovgpu.batch.options import BatchOptions
from ovgpu.io.files import PathLike
from ovgpu.io.manifest.inputs import collect_cases
from ovgpu.io.values import class_name
from ovgpu.study.training import Trained, train_model
from ovgpu.workflow import WorkflowLike, load_workflow


def train(
    manifest: PathLike,
    out: PathLike,
    *,
    workflow: WorkflowLike = "default",
    label: str = "label",
    positive: str | None = None,
    options: BatchOptions | None = None,
) -> Trained:
    """Fit the workflow's segmenter if the manifest has masks, and classifiers if it has labels."""
    settings = load_workflow(workflow)
    cases = collect_cases(manifest, label_column=label)
    positive = None if positive is None else class_name(positive)
    return train_model(cases, Path(out), settings, positive, options)
