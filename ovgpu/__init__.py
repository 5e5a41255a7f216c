"""Outline, measure and score ovarian ultrasound in bulk."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0.dev0"

# Names load on first use, so that `ovgpu --help` imports no numerical library.
_HOMES = {
    "BatchOptions": "ovgpu.batch.options",
    "Model": "ovgpu.model",
    "OvgpuError": "ovgpu.errors",
    "Resources": "ovgpu.batch.queues.slurm",
    "Scan": "ovgpu.scan",
    "Workflow": "ovgpu.workflow",
    "check_inputs": "ovgpu.commands.check",
    "count_follicles": "ovgpu.commands.follicles",
    "diagnose": "ovgpu.commands.doctor",
    "evaluate": "ovgpu.commands.evaluate",
    "extract_features": "ovgpu.commands.features",
    "load_model": "ovgpu.model",
    "load_workflow": "ovgpu.workflow",
    "read_mask": "ovgpu.io.masks.read",
    "read_scan": "ovgpu.io.scans",
    "run_bench": "ovgpu.bench.run",
    "run_demo": "ovgpu.commands.demo",
    "run_status": "ovgpu.batch.status",
    "score": "ovgpu.commands.score",
    "submit": "ovgpu.commands.submit",
    "texture_features": "ovgpu.features.texture",
    "train": "ovgpu.commands.train",
    "write_phantoms": "ovgpu.commands.phantom",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ovgpu' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
