"""`ovgpu features`: a workflow's features of each scan's mask, or else of its field of view."""

import hashlib
from collections.abc import Sequence

from ovgpu.batch.options import BatchOptions
from ovgpu.batch.run import Run, run_to_folder
from ovgpu.batch.store.keys import digest
from ovgpu.errors import OvgpuError
from ovgpu.features.extract import check_names
from ovgpu.io.files import PathLike
from ovgpu.io.manifest.inputs import collect_cases
from ovgpu.pipeline.analysis import Analysis
from ovgpu.pipeline.tasks.features import Describing
from ovgpu.segment.build import make_segmenter, untrained_arrays
from ovgpu.workflow import WorkflowLike, load_workflow


def extract_features(
    inputs: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    workflow: WorkflowLike = "default",
    options: BatchOptions | None = None,
) -> Run:
    """Write features of files, folders or one manifest into the folder ``out``.

    A case's value is the mean of its planes', weighted by the region's area in each.
    """
    workflow = load_workflow(workflow)
    if workflow.features is None:
        raise OvgpuError(f"{workflow.name} describes follicles: use `ovgpu follicles`.")
    check_names(workflow.features)
    untrained = workflow.segmenter and not workflow.segmenter.trainable
    settings = workflow.segmenter if untrained else None
    arrays = untrained_arrays(settings)
    tables = [table and table.model_dump(mode="json") for table in (workflow.features, settings)]
    key = digest("features", tables, [hashlib.sha256(a).hexdigest() for a in arrays.values()])
    segmenter = make_segmenter(settings, arrays) if settings else None
    task = Describing(key, Analysis(segmenter, workflow.features, masks=False))
    details = {"command": "features", "workflow": workflow.model_dump(mode="json")}
    return run_to_folder(task, collect_cases(inputs, exclude=out), out, options, details=details)
