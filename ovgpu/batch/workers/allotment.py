"""How much of this machine is ours."""

import os

from dask.system import cpu_count
from distributed.system import memory_limit

_WORKER_BYTES = 2**30


def _slurm(name: str) -> int | None:
    value = os.environ.get(f"SLURM_{name}", "")
    return int(value) if value.isdecimal() and int(value) else None


def cpu_workers() -> int:
    """One worker a core, as far as memory goes round.

    Dask knows affinity and control groups; not every Slurm site enforces its allotment by them.
    """
    cores = min(cpu_count(), _slurm("CPUS_PER_TASK") or _slurm("CPUS_ON_NODE") or cpu_count())
    megabytes = _slurm("MEM_PER_NODE") or (_slurm("MEM_PER_CPU") or 0) * cores
    memory = min(memory_limit(), megabytes * 2**20 or memory_limit())
    return max(1, min(cores, memory // _WORKER_BYTES))
