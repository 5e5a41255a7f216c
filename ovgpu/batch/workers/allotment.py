"""How much of this machine is ours, and how many workers that holds."""

import os
from collections.abc import Sequence

from ovgpu.backend.arrays import Device
from ovgpu.backend.devices import DeviceChoice
from ovgpu.backend.nvml import Gpu, visible_gpus
from ovgpu.budget import WORKER_CORES, WORKER_GPU_BYTES, WORKER_HOST_BYTES


def _slurm(name: str) -> int | None:
    value = os.environ.get(f"SLURM_{name}", "")
    return int(value) if value.isdecimal() and int(value) else None


def _workers_on_host(device: Device, most_cores: int | None) -> int:
    """As many as the cores and the host's memory go round, and at least one.

    Dask knows affinity and control groups; not every Slurm site enforces its allotment by them.
    """
    from dask.system import cpu_count
    from distributed.system import memory_limit

    limits = cpu_count(), _slurm("CPUS_PER_TASK") or _slurm("CPUS_ON_NODE"), most_cores
    cores = min(filter(None, limits))
    megabytes = _slurm("MEM_PER_NODE") or (_slurm("MEM_PER_CPU") or 0) * cores
    memory = min(memory_limit(), megabytes * 2**20 or memory_limit())
    return max(1, min(cores // WORKER_CORES[device], memory // WORKER_HOST_BYTES[device]))


def cpu_workers() -> int:
    return _workers_on_host("cpu", None)


def place_workers(
    choice: DeviceChoice, asked: int | None = None, *, most_cores: int | None = None
) -> Sequence[str | None]:
    """For each worker the id of its GPU, or None on a CPU. ``asked`` is ``--workers``.

    Workers are dealt out to the GPUs in turn. By default each GPU gets at least one, and more
    while its own memory and the host allow.
    """
    if choice.device == "cpu":
        return [None] * (asked or _workers_on_host("cpu", most_cores))
    gpus = visible_gpus(choice.gpus)
    count = asked or max(len(gpus), _workers_on_host("gpu", most_cores))

    def room(gpu: Gpu) -> int:
        if gpu.exclusive:
            return 1
        if asked or gpu.free_bytes is None:
            return count
        return max(1, gpu.free_bytes // WORKER_GPU_BYTES)

    return [gpu.id for turn in range(count) for gpu in gpus if turn < room(gpu)][:count]
