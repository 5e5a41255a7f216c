"""A live Dask cluster whose workers are jobs in a queue, reached over TLS."""

import asyncio
import logging
import shlex
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import dask
import dask_jobqueue
from dask.utils import parse_bytes
from distributed import Security, Status
from tornado.ioloop import PeriodicCallback

from ovgpu.batch.queues.slurm import (
    Resources,
    directive,
    gpu_directives,
    job_states,
    log_directive,
    one_line,
)
from ovgpu.batch.workers.preload import CONFIG, SERVER_OPTIONS
from ovgpu.errors import OvgpuError

_CLUSTERS = {"slurm": "SLURM", "pbs": "PBS", "sge": "SGE", "lsf": "LSF"}
_TEND_MS = 10_000
_TRIES = 3
_DEFAULT_MEMORY = "16GiB"
# Dask cancels a job whose worker stays away this long. A nanny needs time to start a new one.
_PATIENCE = {"distributed.deploy.lost-worker-timeout": "60s"}


def _queue_options(system: str, resources: Resources, logs: Path) -> dict[str, Any]:
    """The same request in each queue's words."""
    cpus, gpus, extra = resources.cores, resources.gpus, list(resources.directives)
    options: dict[str, Any] = {"memory": resources.memory or _DEFAULT_MEMORY}
    if system == "slurm":
        asked = {
            "partition": resources.partition,
            "account": resources.account,
            "time": resources.time,
            "mem": resources.memory,
        }
        # We write these lines ourselves: quoted, and only if asked, as some sites refuse --mem.
        own = [directive(option, value) for option, value in asked.items() if value]
        own += [log_directive(logs, "worker-%j.log"), *gpu_directives(resources)]
        return {
            "memory": _DEFAULT_MEMORY,
            "job_cpu": cpus,
            "job_directives_skip": ["--mem=", "#SBATCH -t "],
            "job_extra_directives": own + extra,
        }
    try:
        memory = parse_bytes(options["memory"])
    except ValueError:
        raise OvgpuError(f"--memory {resources.memory}: write a size such as 16GB") from None
    if shlex.quote(one_line(str(logs))) != str(logs):
        raise OvgpuError(f"{logs}: for {system}, choose an --out without spaces or punctuation")
    options |= {"queue": resources.partition, "walltime": resources.time}
    options |= {"log_directory": str(logs), "job_extra_directives": extra}
    if system == "pbs":
        chunk = f"select=1:ncpus={cpus}:mem={memory // 2**20}MB" + f":ngpus={gpus}" * bool(gpus)
        return options | {"account": resources.account, "resource_spec": chunk}
    if system == "lsf":
        extra += [f"-gpu num={gpus}"] * bool(gpus)
        return options | {"project": resources.account, "ncpus": cpus, "use_stdin": True}
    # Each SGE site names its GPUs and parallel environments itself: --directive asks for them.
    return options | {"project": resources.account}


def _job_class(system: str) -> Any:
    class Job(getattr(dask_jobqueue, f"{_CLUSTERS[system]}Cluster").job_cls):  # type: ignore[misc]
        def __init__(self, *arguments: Any, **options: Any) -> None:
            # dask-jobqueue would put the key's path into the script without quotes.
            super().__init__(*arguments, **options | {"security": None})

        async def close(self) -> None:
            await super().close()
            self.status = Status.closed  # Dask asserts this; dask-jobqueue leaves it out.

    return Job


def _job_options(
    system: str, resources: Resources, logs: Path, tls: list[str], interface: str | None
) -> dict[str, Any]:
    # Only the node knows its GPUs' memory and mode, so it decides how many workers to start.
    arguments = [*tls, "--cores", str(resources.cores), "--device"]
    arguments += ["auto" if resources.gpus else "cpu"]
    arguments += ["--interface", interface] if interface else []
    return _queue_options(system, resources, logs) | {
        "cores": 1,
        "processes": 1,
        "job_name": "ovgpu-worker",
        "shebang": "#!/bin/bash",
        "python": f"{shlex.quote(sys.executable)} -P",
        "worker_command": "ovgpu.batch.workers.node",
        "worker_extra_args": [shlex.join(arguments)],
        "job_script_prologue": list(resources.setup),
        "protocol": "tls://",
    }


def _tls_arguments(folder: Path) -> list[str]:
    """A worker job and ovgpu's commands take the same three options."""
    cert, key = str(folder / "cert.pem"), str(folder / "key.pem")
    return ["--tls-ca-file", cert, "--tls-cert", cert, "--tls-key", key]


def worker_script(system: str, resources: Resources, logs: Path, interface: str | None) -> str:
    """What each worker job would run, with stand-ins for what only a real start decides."""
    options = _job_options(system, resources, logs, _tls_arguments(Path("KEYS")), interface)
    if options.get("log_directory"):  # dask-jobqueue would create it.
        options["log_directory"] = str(next(p for p in (logs, *logs.parents) if p.exists()))
    return _job_class(system)("tls://SCHEDULER", name="NAME", **options).job_script()


@contextmanager
def live_cluster(
    system: str, resources: Resources, jobs: int, logs: Path, interface: str | None
) -> Iterator[list[str]]:
    """Keep ``jobs`` worker jobs in the queue; gives the arguments that join a command to them."""
    job_class = _job_class(system)
    # The folder is for its owner only, and lies where the nodes can read it.
    with (
        tempfile.TemporaryDirectory(prefix="keys-", dir=logs.parent) as keys,
        dask.config.set(CONFIG | _PATIENCE),
    ):
        fresh, tls = Security.temporary(), _tls_arguments(Path(keys))
        cert, key = tls[3], tls[5]
        for path, content in ((cert, fresh.tls_worker_cert), (key, fresh.tls_worker_key)):
            Path(path).touch(mode=0o600)
            Path(path).write_text(content, encoding="ascii")
        roles = ("client", "scheduler", "worker")
        security = Security(
            require_encryption=True,
            tls_ca_file=cert,
            **{f"tls_{role}_cert": cert for role in roles},
            **{f"tls_{role}_key": key for role in roles},
        )
        where = {"interface": interface} if interface else {"host": socket.gethostname()}
        try:
            cluster = dask_jobqueue.JobQueueCluster(
                job_cls=job_class,
                security=security,
                scheduler_options=where | SERVER_OPTIONS,
                silence_logs=logging.CRITICAL,
                **_job_options(system, resources, logs, tls, interface),
            )
        except RuntimeError as error:
            raise OvgpuError(f"cannot start a scheduler: {error}. Check --interface.") from error
        keeper = _Keeper(cluster, jobs, ask_slurm=system == "slurm")
        with cluster:
            try:
                cluster.sync(keeper.start)
            except (RuntimeError, OSError) as error:
                words = " ".join(str(error).rpartition("stderr:")[2].split())
                raise OvgpuError(f"the queue refused a worker job: {words}") from error
            try:
                yield ["--scheduler", cluster.scheduler_address, *tls]
            except OvgpuError as error:
                if keeper.gave_up:
                    raise OvgpuError(
                        f"worker jobs keep ending before they connect: see {logs}. If the nodes "
                        "cannot reach this machine, try --interface, or leave out --live."
                    ) from error
                raise


class _Keeper:
    """Replaces worker jobs that end. Runs on the cluster's event loop."""

    def __init__(self, cluster: Any, jobs: int, *, ask_slurm: bool) -> None:
        self._cluster, self._jobs, self._ask_slurm = cluster, jobs, ask_slurm
        self._ended_in_vain = 0

    @property
    def gave_up(self) -> bool:
        return self._ended_in_vain >= _TRIES * self._jobs

    async def start(self) -> None:
        await self._fill()
        timer = self._cluster.periodic_callbacks["keeper"] = PeriodicCallback(self._tend, _TEND_MS)
        timer.start()

    async def _fill(self) -> None:
        self._cluster.scale(self._jobs)
        await self._cluster  # Submits the jobs that are missing, and raises if the queue refuses.

    async def _tend(self) -> None:
        # Dask notices a worker that it loses, but not a job that never connected.
        jobs = dict(self._cluster.workers)
        asked = [job.job_id for job in jobs.values() if job.job_id and self._ask_slurm]
        # A busy controller times out now and then; the next round asks again.
        with suppress(OvgpuError, RuntimeError):
            states = await asyncio.to_thread(job_states, asked)
            for name, job in jobs.items():
                if not job.job_id or states.get(job.job_id) == {}:
                    self._cluster.workers.pop(name, None)
                    await job.close()
                    self._ended_in_vain += 1
            if self._cluster.scheduler.workers:
                self._ended_in_vain = 0
            if self.gave_up:
                await self._cluster.close()
            elif self._cluster.status == Status.running:
                await self._fill()
