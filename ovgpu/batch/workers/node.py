"""The process that holds one machine's Dask nannies. A nanny starts a worker again when it dies.

A command starts one for itself, with a scheduler inside (`serve`). A queue job or a container
starts one that joins a scheduler: ``python -m ovgpu.batch.workers.node tls://HOST:PORT``.
"""

import argparse
import asyncio
import gc
import logging
import multiprocessing
import multiprocessing.util
import os
import shutil
import signal
import socket
import tempfile
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, NoReturn

import psutil

from ovgpu.batch.workers.forkserver import start_fork_server
from ovgpu.batch.workers.interpreter import ONE_THREAD

_KEEP_FREED_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(2**27), "MALLOC_MMAP_THRESHOLD_": str(2**25)}
"""Otherwise the C library hands each wave's arrays back, and takes page faults for the next."""

# Dask is imported inside the functions, so that the fork server can start first and import its
# modules on another core.


def serve(pipe: int) -> None:
    """Run a whole cluster on loopback, until the command at the other end closes ``pipe``."""
    command = Connection(pipe)
    modules = command.recv()

    async def run() -> None:
        import dask
        from distributed import Scheduler, Security

        from ovgpu.batch.workers.preload import LOOPBACK, SERVER_OPTIONS

        # A worker that holds the GIL sends no heartbeat. Only --case-timeout may end it.
        dask.config.set({"distributed.scheduler.worker-ttl": None})
        logging.disable(logging.CRITICAL)  # The command reports what goes wrong.
        security = Security.temporary()
        places = command.recv()
        asyncio.get_running_loop().add_reader(pipe, _stop, 0)
        options: dict[str, Any] = {"host": LOOPBACK, "protocol": "tls", "security": security}
        try:
            scheduler = await Scheduler(port=0, **options, **SERVER_OPTIONS)
            nannies = await _start_nannies(
                scheduler.address, places, "ovgpu", silence_logs=logging.CRITICAL, **options
            )
        except Exception as error:
            command.send(repr(error.__cause__ or error))
            return
        command.send((scheduler.address, security))
        await _all_closed(nannies)

    _run_until_stopped(run, modules)


def main() -> None:
    from ovgpu.backend.devices import choose_device
    from ovgpu.batch.workers.allotment import place_workers

    parser = argparse.ArgumentParser(description="Start this machine's workers for ovgpu.")
    add = parser.add_argument
    add("scheduler", help="its address")
    add("--device", choices=("auto", "cpu", "gpu"), default="auto")
    add("--cores", type=int, help="use no more than this many (default: all that are allotted)")
    add("--name", default=f"{socket.gethostname()}-{os.getpid()}")
    add("--interface", help="listen on this network (default: that of the host name)")
    for name in ("--tls-ca-file", "--tls-cert", "--tls-key"):
        add(name, metavar="FILE", help="default: from Dask's configuration")
    for name in ("--nthreads", "--memory-limit", "--death-timeout", "--protocol"):
        add(name, help=argparse.SUPPRESS)  # dask-jobqueue always passes these.
    add("--local-directory", help=argparse.SUPPRESS)
    given = parser.parse_args()
    places = place_workers(choose_device(given.device), most_cores=given.cores)

    async def run() -> None:
        from distributed import Security
        from distributed.comm import connect

        files = {
            "tls_ca_file": given.tls_ca_file,
            "tls_worker_cert": given.tls_cert,
            "tls_worker_key": given.tls_key,
        }
        security = Security(**{name: path for name, path in files.items() if path})
        # Left to itself, a worker listens on every network.
        where = (
            {"interface": given.interface} if given.interface else {"host": socket.gethostname()}
        )
        lifeline = await connect(given.scheduler, **security.get_connection_args("worker"))
        nannies = await _start_nannies(
            given.scheduler, places, given.name, security=security, **where
        )
        # Nothing is ever sent, so this read ends when the scheduler does. A busy or hung worker
        # would not notice that.
        ends = map(asyncio.ensure_future, (lifeline.read(), _all_closed(nannies)))
        await asyncio.wait(list(ends), return_when=asyncio.FIRST_COMPLETED)

    _run_until_stopped(run, ["ovgpu.commands.score"])  # Most jobs need what this imports.


async def _start_nannies(
    scheduler: str, places: Sequence[str | None], name: str, **options: Any
) -> list[Any]:
    """A worker with one thread for each place: a GPU's id, or None for a core."""
    import dask
    from distributed import Nanny

    from ovgpu.batch.workers.preload import SERVER_OPTIONS, WorkerWithoutPlugins

    # Dask cannot spill a job's arrays, so its memory limits would only pause the worker.
    options |= SERVER_OPTIONS | {"nthreads": 1, "memory_limit": 0}
    dask.config.set({"distributed.diagnostics.nvml": any(places)})  # dask-cuda needs it.
    nannies = []
    for index, gpu in enumerate(places):
        # dask-jobqueue knows a job by the worker that has the job's own name.
        options["name"] = f"{name}-{index}" if index else name
        if gpu is None:
            nannies.append(Nanny(scheduler, **options))
            continue
        try:
            from dask_cuda import CUDAWorker
        except ImportError:  # A bare install of CuPy and cuCIM works too.
            nannies.append(Nanny(scheduler, env={"CUDA_VISIBLE_DEVICES": gpu}, **options))
        else:
            # dask-cuda makes one worker for each visible GPU, so it is shown one at a time.
            os.environ["CUDA_VISIBLE_DEVICES"] = gpu
            own = {"device_memory_limit": None, "worker_class": WorkerWithoutPlugins}
            nannies.append(CUDAWorker(scheduler, **own, **options))
    await asyncio.gather(*nannies)
    return nannies


async def _all_closed(nannies: Sequence[Any]) -> None:
    await asyncio.gather(*(nanny.finished() for nanny in nannies))


def _run_until_stopped(run: Callable[[], Awaitable[None]], modules: Sequence[str]) -> None:
    """``run`` until it ends or a signal comes. Workers start with ``modules`` imported."""
    scratch = multiprocessing.util.get_temp_dir()
    # `_stop` leaves the nannies' semaphores to Python's resource tracker, which would warn.
    ignored = [os.environ.get("PYTHONWARNINGS"), "ignore:resource_tracker"]
    os.environ.update(ONE_THREAD, TMPDIR=scratch, PYTHONWARNINGS=",".join(filter(None, ignored)))
    os.environ.update(_KEEP_FREED_MEMORY)
    tempfile.tempdir = scratch
    method = start_fork_server(["distributed", *modules])
    gc.set_threshold(100_000)  # This process imports a lot, and makes little garbage.

    async def watch() -> NoReturn:
        import dask

        from ovgpu.batch.workers.preload import CONFIG

        own = {
            "temporary-directory": scratch,
            "distributed.worker.multiprocessing-method": method,
            "distributed.worker.daemon": False,  # A daemon could start no process of its own.
            "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
        }
        dask.config.set(CONFIG | own)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
                asyncio.get_running_loop().add_signal_handler(number, _stop, 128 + number)
        try:
            await run()
        except Exception:
            logging.exception("The workers stopped")
            _stop(1)
        _stop(0)

    asyncio.run(watch())


def _stop(status: int) -> NoReturn:
    """Kill the workers and exit. Closing a nanny would wait seconds for a busy worker."""
    workers = multiprocessing.active_children()
    for worker in workers:
        worker.kill()
    for worker in workers:
        worker.join(5)
    with suppress(psutil.Error):
        for child in psutil.Process().children():
            if "forkserver" in " ".join(child.cmdline()):
                child.kill()
                os.waitpid(child.pid, 0)  # So that `time` and queues count the workers' CPU time.
    shutil.rmtree(multiprocessing.util.get_temp_dir(), ignore_errors=True)
    os._exit(status)


if __name__ == "__main__":
    main()
