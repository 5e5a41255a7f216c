"""`ovgpu bench`: the GPU against the CPU, in throughput and stage by stage."""

import json
import math
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from ovgpu.backend import CPU, GPU, Backend, to_host
from ovgpu.backend.devices import choose_device
from ovgpu.batch.versions import library_versions
from ovgpu.bench.stages import Shape, Stage, Workload, learning_stages, train_model
from ovgpu.bench.throughput import measure_throughput
from ovgpu.bench.timing import hardware, time_call
from ovgpu.errors import OvgpuError
from ovgpu.io.files import PathLike
from ovgpu.io.output.folder import OutputFolder
from ovgpu.io.output.owner import require_owner
from ovgpu.phantom.scene import check_shape
from ovgpu.report.bench import bench_page, bench_plot

SHAPES = ((1, 700, 1000), (32, 128, 128), (130, 256, 256))


def run_bench(
    out: PathLike = "ovgpu-bench",
    *,
    shapes: Sequence[Shape] = SHAPES,
    repeats: int = 5,
    cases: int = 500,
    one_core_cases: int | None = None,
    quick: bool = False,
    model: PathLike | None = None,
    progress: bool = False,
) -> dict[str, Any]:
    """Time the CPU and, if there is one, a GPU. Returns the content of ``bench.json``.

    Throughput is of ``cases`` files of the largest shape, and ``quick`` leaves it out. Phantoms are
    scored with ``model``, by default `default` trained on other phantoms.
    """
    one_core_cases = cases if one_core_cases is None else one_core_cases
    if min(repeats, cases, one_core_cases) < 1:
        raise OvgpuError("--repeats, --cases and --one-core-cases must be 1 or more")
    for shape in shapes:
        check_shape(shape)
    folder = OutputFolder(out)
    require_owner(folder, "bench")
    folder.require_free(["bench.json", "bench.svg", "report.html"])
    choice = choose_device("auto")
    backends = [CPU, GPU] if choice.device == "gpu" else [CPU]

    def measure(size: str, make: Callable[[Backend], dict[str, Stage]]) -> Iterator[dict[str, Any]]:
        if progress:
            print(f"Timing {size}", file=sys.stderr)
        by_device = {backend: make(backend) for backend in backends}
        for name in dict.fromkeys(name for stages in by_device.values() for name in stages):
            own = {backend: stages[name] for backend, stages in by_device.items() if name in stages}
            yield {"size": size, "stage": name, **_compare(name, own, repeats)}

    rows: list[dict[str, Any]] = []
    runs = []
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(model) if model else train_model(Path(scratch))
        # First, while this process holds no GPU: one in exclusive mode admits only the worker.
        if not quick:
            sizes = max(shapes, key=math.prod), choice, cases, one_core_cases
            for run in measure_throughput(model, Path(scratch), *sizes):
                runs.append(run)
                if progress:
                    rate = f"{run['cases'] / run['seconds']:.1f} cases a second"
                    print(f"{run['setup']}, {run['files']} files: {rate}", file=sys.stderr)
        with threadpool_limits(1):
            for index, shape in enumerate(shapes):
                workload = Workload(shape, model, Path(scratch, str(index)))
                rows += measure("x".join(map(str, shape)), workload.stages)
            rows += measure("100 features", learning_stages)

    results = {
        "hardware": hardware(),
        "gpu": "measured" if GPU in backends else f"not measured: {choice.reason}",
        "versions": library_versions(),
        "repeats": repeats,
        "throughput": runs,
        "rows": rows,
    }
    folder.create()
    folder.write("bench.json", json.dumps(results, indent=2).encode())
    folder.write("bench.svg", bench_plot(results).encode())
    folder.write("report.html", bench_page(results).encode())
    return results


def _compare(name: str, stages: dict[Backend, Stage], repeats: int) -> dict[str, Any]:
    """The first call on each device warms it up, and gives the results that must agree."""
    stage = next(iter(stages.values()))
    first, *others = (to_host(each.call()) for each in stages.values())
    for other in others:
        allowed = stage.tolerance * np.nanmax(np.abs(first)) if stage.tolerance else 0
        if not np.allclose(other, first, rtol=0, atol=allowed, equal_nan=True):
            raise OvgpuError(f"{name}: the GPU's result is not the CPU's. Run `ovgpu doctor`.")
    timings: dict[str, Any] = {
        b.device: time_call(each.call, b, repeats) for b, each in stages.items()
    }
    return {"items": stage.items, "unit": stage.unit, "cpu": None, "gpu": None, **timings}
