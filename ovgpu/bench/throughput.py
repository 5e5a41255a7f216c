"""Throughput as users meet it: `score` on many files, from starting the workers to the report."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

from ovgpu.backend import Device
from ovgpu.backend.devices import DeviceChoice
from ovgpu.backend.nvml import sampling_use, visible_gpus
from ovgpu.batch.options import BatchOptions
from ovgpu.batch.run import Run
from ovgpu.batch.store.packs import Store
from ovgpu.batch.store.plan import Plan
from ovgpu.bench.stages import Shape, require_scored
from ovgpu.commands.score import score
from ovgpu.io.scans import write_scan
from ovgpu.phantom.lesion import lesion_phantom

FORMATS = {"plain": ".nii", "gzip": ".nii.gz"}
_PHANTOMS = 16
"""Distinct ones. The other files are links to them, so all are read from the page cache."""


def write_cohorts(folder: Path, shape: Shape, cases: int) -> dict[str, list[Path]]:
    """The files of the same unseen phantoms in each of `FORMATS`."""
    files = {name: [folder / f"{n}{end}" for n in range(cases)] for name, end in FORMATS.items()}
    for number in range(min(cases, _PHANTOMS)):
        scan = lesion_phantom(1000 + number, shape=shape).scan
        for paths in files.values():
            write_scan(paths[number], scan)
            for link in paths[number + _PHANTOMS :: _PHANTOMS]:
                link.symlink_to(paths[number].name)
    return files


def measure_throughput(
    model: Path, folder: Path, shape: Shape, choice: DeviceChoice, cases: int, one_core_cases: int
) -> Iterator[dict[str, Any]]:
    """A row for each format on one GPU, if there is one, on all cores and on one core."""
    setups: dict[str, tuple[Device, int | None, int]] = {
        "one GPU": ("gpu", None, cases),
        "all cores": ("cpu", None, cases),
        "one core": ("cpu", 1, one_core_cases),
    }
    if choice.device != "gpu":
        del setups["one GPU"]
    cohorts = write_cohorts(folder / "scans", shape, max(cases, one_core_cases))
    for setup, (device, workers, count) in setups.items():
        options = BatchOptions(device=device, workers=workers, progress=False)
        with _first_gpu(choice) as gpu:
            # Compiled kernels are kept on disk, so only a first run ever pays for them.
            _timed(cohorts["plain"][:2], model, folder / "out", options, None)
            for name, files in cohorts.items():
                row = _timed(files[:count], model, folder / "out", options, gpu)
                yield {"setup": setup, "files": name, "size": "x".join(map(str, shape)), **row}


@contextmanager
def _first_gpu(choice: DeviceChoice) -> Iterator[str | None]:
    """Hide the other GPUs from the workers."""
    if choice.device != "gpu":
        yield None
        return
    gpu = visible_gpus(choice.gpus)[0].id
    with mock.patch.dict(os.environ, CUDA_VISIBLE_DEVICES=gpu):
        yield gpu


def _timed(
    files: list[Path], model: Path, out: Path, options: BatchOptions, gpu: str | None
) -> dict[str, Any]:
    with ExitStack() as watching:
        use = watching.enter_context(sampling_use(gpu)) if gpu and options.device == "gpu" else []
        start = time.perf_counter()
        run = score(files, model, out, options=options)
        seconds = time.perf_counter() - start
    require_scored(run, model)
    begun, ended = _working_span(run)
    busy = [share for when, share in use if begun <= when <= ended]
    shutil.rmtree(out)
    stages = run.details["timings"]["stages_s"]
    return {
        "cases": len(files),
        "workers": run.details["workers"],
        "seconds": seconds,
        "working_s": ended - begun,
        "stage_ms": {stage: 1e3 * total / len(files) for stage, total in stages.items()},
        "gpu_busy": sum(busy) / len(busy) if busy else None,
    }


def _working_span(run: Run) -> tuple[float, float]:
    """When the first chunk began and the last was stored, in seconds since the epoch."""
    plan = Plan.load(run.folder.state)
    assert plan is not None
    store = Store(run.folder.state, plan.job)
    packs: dict[Path, tuple[float, float]] = {}
    for entry in filter(None, map(store.entry, plan.keys)):
        begun, ended = packs.get(entry.pack, (entry.time, entry.time))
        packs[entry.pack] = begun - entry.seconds, ended
    return min(begun for begun, _ in packs.values()), max(ended for _, ended in packs.values())
