"""Time a call fairly, and describe the machine that it ran on."""

import platform
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ovgpu.backend import Backend
from ovgpu.backend.devices import gpu_names
from ovgpu.batch.workers.allotment import cpu_workers


def time_call(call: Callable[[], object], backend: Backend, repeats: int) -> dict[str, float]:
    """Seconds of a call that has been warmed up, and the memory that it takes on its device."""
    seconds = []
    for _ in range(repeats):
        backend.synchronise()
        start = time.perf_counter()
        call()
        backend.synchronise()
        seconds.append(time.perf_counter() - start)
    return {
        "median_s": float(np.median(seconds)),
        "fastest_s": min(seconds),
        "slowest_s": max(seconds),
        "peak_mb": _peak_bytes(call, backend) / 1e6,
    }


def _peak_bytes(call: Callable[[], object], backend: Backend) -> int:
    """Measured in a run of its own, since tracing is slow."""
    if backend.is_gpu:
        pool = backend.xp.get_default_memory_pool()
        pool.free_all_blocks()
        before = pool.total_bytes()
        call()
        return pool.total_bytes() - before
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def hardware() -> dict[str, Any]:
    # `platform.processor` is empty on Linux.
    info = Path("/proc/cpuinfo")
    lines = info.read_text("utf-8").splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    cpu = next(names, platform.processor() or platform.machine())
    return {"cpu": cpu, "cores": cpu_workers(), "gpus": gpu_names()}
