"""Make calls on the workers of a Dask cluster."""

import asyncio
import logging
import os
import pickle
import queue
import uuid
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from typing import Any, cast

import cloudpickle
import dask
from distributed import Client, KilledWorker, Security, WorkerPlugin

from ovgpu.batch.options import BatchOptions
from ovgpu.batch.workers import tasks
from ovgpu.batch.workers.calls import CallResult, Chunk, GuardedFunction, cause_of_death
from ovgpu.errors import OvgpuError

_CONNECT_S = 10
_RECOUNT_S = 0.25
_ANSWER_S = 3
_AGAIN = "Finished cases are kept: run the same command again."
_LOST = CallResult("lost", "the Dask worker was lost")


def _unique_name() -> str:
    return f"ovgpu-{uuid.uuid4().hex}"


class DaskWorkers:
    """A cluster's workers. Closing them closes ``resources``, which this takes over.

    Each task is bound to one worker. Otherwise Dask would answer a crash or a hang by trying the
    whole chunk on three more workers, where the `Runner` splits it to find the case at fault.
    The coroutines run on the Dask client's thread, so workers are fed while the caller is busy.
    """

    def __init__(
        self, address: str, security: Security | None, resources: ExitStack, *, ours: bool
    ) -> None:
        # Dask logs a traceback for a lost connection, which we report in one line.
        log, nothing = logging.getLogger("distributed.client"), logging.Filter("nothing")
        log.addFilter(nothing)
        resources.callback(log.removeFilter, nothing)
        # A segmenter's examples are large and sent once: Dask's advice on that is not for users.
        large = {"distributed.admin.large-graph-warning-threshold": "1TB"}
        resources.enter_context(dask.config.set(large))
        self._client: Any = Client(
            address,
            security=security,
            timeout=_CONNECT_S,
            set_as_default=False,
            direct_to_workers=ours,
        )
        resources.callback(self._client.close)
        self._loop = cast(Any, self._client.loop).asyncio_loop
        self._ours = ours
        self._function = ""
        self._children = _unique_name()
        self._waiting: asyncio.Queue[tuple[Chunk, bytes]] = asyncio.Queue()
        self._ended: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._gone: dict[str, asyncio.Future[None]] = {}
        """For each worker's address, a future that completes when the worker leaves."""
        self._busy: set[str] = set()
        self._coroutines: set[asyncio.Task[None]] = set()
        self.threads = 0
        if not ours:
            self._register(tasks.ChildrenPlugin(), self._children)
        self._client.sync(self._start)
        self._resources = resources.pop_all()

    @property
    def slots(self) -> int:
        return max(1, self.threads)

    def load(self, function: Callable[[Any], Any], timeout_s: float | None) -> None:
        earlier, self._function = self._function, _unique_name()
        self._register(tasks.FunctionPlugin(GuardedFunction(function, timeout_s)), self._function)
        if earlier:
            with suppress(OSError):  # A worker has just died, and its copy with it.
                self._client.unregister_worker_plugin(earlier)

    def submit(self, chunk: Chunk, argument: Any) -> None:
        self._require_scheduler()
        call = chunk, cloudpickle.dumps(argument)
        self._loop.call_soon_threadsafe(self._waiting.put_nowait, call)

    def collect(self) -> tuple[Chunk, CallResult] | None:
        while True:
            self._require_scheduler()
            with suppress(queue.Empty):
                ended = self._ended.get(timeout=1)
                break
        if isinstance(ended, BaseException):
            raise OvgpuError(f"the cluster gave up ({ended!r}). {_AGAIN}") from ended
        if ended is None:
            return None
        chunk, result = ended
        return chunk, pickle.loads(result) if isinstance(result, bytes) else result

    def close(self) -> None:
        with self._resources:
            if self._loop.is_running():
                self._client.sync(self._leave)

    def _require_scheduler(self) -> None:
        if self._client.status != "running":
            raise OvgpuError(f"the connection to the Dask scheduler was lost. {_AGAIN}")

    def _register(self, plugin: WorkerPlugin, name: str, tries: int = 3) -> None:
        self._require_scheduler()
        try:
            self._client.register_plugin(plugin, name=name)
        except ImportError as error:
            raise OvgpuError(f"the cluster needs this version of ovgpu too: {error}") from error
        except OSError as error:  # A worker died while the plugin was on its way.
            if tries == 1:
                raise OvgpuError(f"the cluster gave up ({error!r}). {_AGAIN}") from error
            self._register(plugin, name, tries - 1)

    def _spawn(self, coroutine: Coroutine[None, None, None]) -> None:
        async def report_errors() -> None:
            try:
                await coroutine
            except Exception as error:
                self._ended.put(error)

        task = asyncio.create_task(report_errors())
        self._coroutines.add(task)
        task.add_done_callback(self._coroutines.discard)
        task.add_done_callback(lambda _: coroutine.close())  # It may never have started.

    async def _start(self) -> None:
        await self._recount()
        self._spawn(self._keep_counting())

    async def _keep_counting(self) -> None:
        while True:
            await asyncio.sleep(_RECOUNT_S)
            self._require_scheduler()
            with suppress(OSError):
                await self._recount()

    async def _recount(self) -> None:
        """Start feeding the workers that have come, and stop for those that have left."""
        if (await self._client.nthreads()).keys() == self._gone.keys():
            return
        workers = (await self._client.scheduler.identity(n_workers=-1))["workers"]
        for address in self._gone.keys() - workers.keys():
            self._gone.pop(address).set_result(None)
        for address in workers.keys() - self._gone.keys():
            gone = self._gone[address] = self._loop.create_future()
            threads, nanny = workers[address]["nthreads"], workers[address]["nanny"]
            for _ in range(threads):
                self._spawn(self._feed(address, nanny if threads == 1 else None, gone))
        self.threads = sum(worker["nthreads"] for worker in workers.values())
        self._ended.put(None)

    async def _feed(self, address: str, nanny: str | None, gone: asyncio.Future[None]) -> None:
        """Give one thread of a worker one call at a time. With a ``nanny``, the worker may die."""
        while not gone.done():
            taking: asyncio.Future[Any] = asyncio.ensure_future(self._waiting.get())
            try:
                await asyncio.wait([taking, gone], return_when=asyncio.FIRST_COMPLETED)
            finally:
                taking.cancel()
            if not taking.done():
                return
            (chunk, argument), log_name = taking.result(), _unique_name()
            task: tuple[Any, ...]
            if nanny:
                self._busy.add(address)
                task = tasks.compute, self._function, argument, log_name
            else:
                task = tasks.compute_in_child, self._function, argument, self._children
            reply = await self._run(address, gone, *task)
            self._busy.discard(address)
            result, replace = reply or (await self._ask_nanny(nanny, log_name), False)
            self._ended.put((chunk, result))
            if replace:  # The nanny starts a fresh one.
                await self._run(address, gone, os._exit, 1)

    async def _run(self, address: str, gone: asyncio.Future[None], *task: Any) -> Any:
        """The result of a task on this worker; None if the worker went first."""
        future = self._client.submit(*task, workers=[address], key=_unique_name())
        result = asyncio.ensure_future(self._result_of(future))
        try:
            await asyncio.wait([result, gone], return_when=asyncio.FIRST_COMPLETED)
            if not result.done():
                await self._client.cancel([future])
                return None
            return result.result()
        finally:
            future.release()

    @staticmethod
    async def _result_of(future: Any) -> Any:
        with suppress(KilledWorker, CancelledError):
            return await future

    async def _ask_nanny(self, nanny: str | None, log_name: str) -> CallResult:
        """Why a worker went. If its nanny has gone too, the node is at fault and not a case."""
        if nanny:
            with suppress(OSError):  # This includes the timeout.
                asking = self._client.run(tasks.take_crash_log, log_name, workers=[nanny])
                log = (await asyncio.wait_for(asking, _ANSWER_S))[nanny]
                return _LOST if log is None else cause_of_death(log)
        return _LOST

    async def _leave(self) -> None:
        for coroutine in self._coroutines:
            coroutine.cancel()
        await asyncio.gather(*self._coroutines, return_exceptions=True)
        if self._ours or self._client.status != "running":
            return
        # A thread cannot be stopped, so a worker in the middle of our chunk is restarted.
        busy = list(self._busy & self._gone.keys())
        requests = [self._client.restart_workers(busy)] if busy else []
        for name in filter(None, (self._children, self._function)):
            requests.append(self._client.unregister_worker_plugin(name))
        with suppress(TimeoutError):  # The scheduler carries these out, whether we wait or not.
            await asyncio.wait_for(asyncio.gather(*requests, return_exceptions=True), _ANSWER_S)


def join_cluster(options: BatchOptions, say: Callable[[str], None]) -> DaskWorkers:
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
        try:
            workers = DaskWorkers(str(options.scheduler), security, resources, ours=False)
        except OvgpuError:
            raise
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise OvgpuError(
                f"--scheduler {options.scheduler}: cannot connect ({error}). Check the address; "
                "a tls:// address also needs --tls-ca-file, --tls-cert and --tls-key."
            ) from error
    if not workers.threads:
        say(f"Waiting for workers to join {options.scheduler}")
    return workers
