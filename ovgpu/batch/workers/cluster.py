"""Dask clusters: one for this machine's cores, one of dask-cuda for its GPUs, or the user's."""

import logging
import os
import pickle
import queue
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import cloudpickle
import dask
from distributed import Client, Future, KilledWorker, Scheduler, Security, SpecCluster, Worker
from distributed.comm import inproc

from ovgpu.backend.arrays import Device
from ovgpu.batch.options import BatchOptions
from ovgpu.batch.workers import remote
from ovgpu.batch.workers.pools import Ticket
from ovgpu.batch.workers.process import Outcome
from ovgpu.errors import OvgpuError

LOOPBACK = "127.0.0.1"
CONFIG = {
    # Dask always serves HTTP, and asks no one for a certificate there: leave it nothing to serve.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # These sample a process that only waits.
    "distributed.admin.tick.interval": "1s",
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
}
_RECOUNT_S = 2.0
_CONNECT_S = 10
_LOST = "Finished cases are kept: run the same command again."


class DaskPool:
    """Calls on the workers of a Dask cluster. Closing it closes ``resources``."""

    def __init__(self, client: Client, resources: ExitStack) -> None:
        self._client = client
        self._resources = resources
        self._name = f"ovgpu-{uuid.uuid4().hex}"
        self._function = ""
        self._running: dict[Future, Ticket] = {}
        self._ended: queue.SimpleQueue[Future] = queue.SimpleQueue()
        self._counted_at, self._slots = -_RECOUNT_S, 1
        try:
            client.register_plugin(remote.Processes(), name=self._name)
        except ImportError as error:
            raise OvgpuError(f"the cluster needs this version of ovgpu too: {error}") from error

    @property
    def slots(self) -> int:
        if time.monotonic() - self._counted_at > _RECOUNT_S:
            self._counted_at = time.monotonic()
            with suppress(OSError):  # `collect` reports a lost scheduler.
                self._slots = max(1, sum(self._client.nthreads().values()))
        return self._slots

    def load(self, function: Callable[[Any], Any], timeout_s: float | None) -> None:
        self._forget_calls()
        self._function = f"ovgpu-{uuid.uuid4().hex}"
        plugin = remote.Function(cloudpickle.dumps(function), timeout_s)
        self._client.register_plugin(plugin, name=self._function)

    def submit(self, ticket: Ticket, argument: Any) -> None:
        self._require_scheduler()
        arguments = self._name, self._function, cloudpickle.dumps(argument)
        # A segmenter's examples are large and sent once: Dask's advice on that is not for users.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
            future = self._client.submit(remote.call, *arguments, pure=False)
        self._running[future] = ticket
        future.add_done_callback(self._ended.put)

    def collect(self) -> tuple[Ticket, Outcome]:
        future = None
        while future not in self._running:
            self._require_scheduler()
            with suppress(queue.Empty):
                future = self._ended.get(timeout=1)
        assert future is not None
        ticket = self._running.pop(future)
        try:
            return ticket, pickle.loads(future.result())
        except KilledWorker:
            return ticket, Outcome("crashed", "the Dask worker was lost")
        except (CancelledError, OSError) as error:
            raise OvgpuError(f"the cluster gave up ({error!r}). {_LOST}") from error
        finally:
            future.release()

    def close(self) -> None:
        with self._resources, suppress(OSError):
            if self._client.status == "running":
                self._forget_calls()
                self._client.unregister_worker_plugin(self._name)

    def _forget_calls(self) -> None:
        if self._running:
            self._client.cancel(list(self._running))
            self._running.clear()
        if self._function:
            self._client.unregister_worker_plugin(self._function)

    def _require_scheduler(self) -> None:
        if self._client.status != "running":
            raise OvgpuError(f"the connection to the Dask scheduler was lost. {_LOST}")


class NoHttp:
    """Keeps a Dask server from opening its HTTP port, for which Dask has no option."""

    def start_http_server(self, *arguments: Any, **options: Any) -> None:
        pass


class ClosedScheduler(NoHttp, Scheduler):
    pass


class _ClosedWorker(NoHttp, Worker):
    pass


def _cpu_cluster(workers: int) -> SpecCluster:
    """Scheduler and worker live in this process and open no socket; `remote` adds the processes."""
    # Dask would look up the outward address just to put it in a name, and warn if there is none.
    inproc.global_manager._ip = inproc.global_manager._ip or LOOPBACK
    shared = {"protocol": "inproc://", "dashboard": False}
    worker = shared | {"nthreads": workers, "memory_limit": 0}
    return SpecCluster(
        scheduler={"cls": ClosedScheduler, "options": shared},
        workers={0: {"cls": _ClosedWorker, "options": worker}},
        silence_logs=logging.CRITICAL,
    )


def _gpu_cluster(workers: int) -> SpecCluster:
    """One worker for each GPU in CUDA_VISIBLE_DEVICES, on loopback, with keys held in memory."""
    try:
        from dask_cuda import LocalCUDACluster
    except ImportError as error:
        raise OvgpuError(
            f"several GPUs need dask-cuda ({error}). Install the `cuda12` or `cuda13` extra, "
            "or use one GPU with --workers 1."
        ) from error

    class Cluster(LocalCUDACluster):
        def new_worker_spec(self) -> dict[Any, Any]:
            specs = super().new_worker_spec()
            for options in (spec["options"] for spec in specs.values()):
                # The worker's own process takes the GPU, which may admit only one.
                options["preload_argv"] = ["--no-create-cuda-context"]
                # dask-cuda moves a worker to the cores near its GPU, allotted to us or not.
                ours = os.sched_getaffinity(0)
                options["plugins"] = [
                    plugin
                    for plugin in options["plugins"]
                    if ours.issuperset(getattr(plugin, "cores", ()))
                ]
            return specs

    return Cluster(
        n_workers=workers,
        host=LOOPBACK,
        protocol="tls",
        security=Security.temporary(),
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": f"{LOOPBACK}:0"},
        silence_logs=logging.ERROR,
    )


@contextmanager
def _main_script_hidden() -> Iterator[None]:
    """Dask spawns workers through multiprocessing, which would run the user's script in each."""
    main = vars(sys.modules["__main__"])
    hidden: dict[str, Any] = {n: main.pop(n) for n in ("__file__", "__spec__") if n in main}
    main["__spec__"] = None
    try:
        yield
    finally:
        main.update(hidden)


def start_cluster(device: Device, workers: int) -> DaskPool:
    with ExitStack() as resources:
        resources.enter_context(dask.config.set(CONFIG))
        if device == "gpu":
            resources.enter_context(_main_script_hidden())
        else:
            resources.enter_context(dask.config.set({"distributed.diagnostics.nvml": False}))
        cluster = (_gpu_cluster if device == "gpu" else _cpu_cluster)(workers)
        resources.enter_context(cluster)
        client = resources.enter_context(Client(cluster, set_as_default=False))
        pool = DaskPool(client, owned := ExitStack())
        owned.push(resources.pop_all())
        return pool


def join_cluster(options: BatchOptions, say: Callable[[str], None]) -> DaskPool:
    """Without TLS options, Dask's own configuration applies."""
    security = None
    if options.tls_cert:
        security = Security(
            tls_ca_file=str(options.tls_ca_file),
            tls_client_cert=str(options.tls_cert),
            tls_client_key=options.tls_key and str(options.tls_key),
            require_encryption=True,
        )
    with ExitStack() as resources:
        # Dask logs a traceback for a lost connection, which we report in one line.
        log, nothing = logging.getLogger("distributed.client"), logging.Filter("nothing")
        log.addFilter(nothing)
        resources.callback(log.removeFilter, nothing)
        try:
            client = Client(
                options.scheduler, security=security, timeout=_CONNECT_S, set_as_default=False
            )
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise OvgpuError(
                f"--scheduler {options.scheduler}: cannot connect ({error}). Check the address; "
                "a tls:// address also needs --tls-ca-file, --tls-cert and --tls-key."
            ) from error
        resources.callback(client.close)
        if not client.nthreads():
            say(f"Waiting for workers to join {options.scheduler}")
        pool = DaskPool(client, owned := ExitStack())
        owned.push(resources.pop_all())
        return pool
