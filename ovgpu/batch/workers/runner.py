"""Run a job over cases, or a function over items, so that one bad case fails alone."""

import sys
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any, Self, TypeVar

from ovgpu import __version__
from ovgpu.backend.arrays import Device
from ovgpu.backend.devices import DeviceChoice, DeviceRequest, choose_device
from ovgpu.batch.options import BatchOptions
from ovgpu.batch.progress import progress_bar
from ovgpu.batch.store.keys import case_weight
from ovgpu.batch.workers.chunks import ChunkQueue
from ovgpu.batch.workers.pools import InlinePool, Pool, SoloPool, Ticket
from ovgpu.batch.workers.process import Outcome, UnfitWorkerError
from ovgpu.batch.workers.signals import unwind_on_sigterm
from ovgpu.case import Case, Record
from ovgpu.errors import OvgpuError

Item = TypeVar("Item")
Value = TypeVar("Value")

# A cluster costs a second or two. It starts at once for this many bytes of input, and otherwise
# when a single worker has spent that long without finishing.
_CLUSTER_BYTES = 8 * 2**20
_CLUSTER_AFTER_S = 2.0
# A kill loses one chunk a worker. A GPU idles while a chunk's first case is read, so its chunks
# are longer, which lets the job's readers run ahead of it.
_CHUNK_S = {"cpu": 2.0, "gpu": 15.0}
_CHUNK_CASES = {"cpu": 64, "gpu": 256}


Work = Callable[[Sequence[Case], Device], list[Record]]
"""Reads a chunk's files and gives a result for each case. It is sent to each worker once."""


@dataclass(frozen=True)
class Finished:
    """The results of one chunk."""

    indices: Ticket
    results: list[Record]
    device: Device | None = None
    seconds: float = 0.0


@cache
def _workers_device(request: DeviceRequest) -> Device:
    try:
        return choose_device(request).device
    except OvgpuError as error:
        raise UnfitWorkerError(str(error)) from error


def _compute(
    job: Work, version: str, device: Device | None, request: DeviceRequest, cases: Sequence[Case]
) -> tuple[Device, list[Record]]:
    if version != __version__:
        raise UnfitWorkerError(f"it has ovgpu {__version__}, not {version}. Install the same.")
    device = device or _workers_device(request)
    return device, [result for _, result in zip(cases, job(cases, device), strict=True)]


def _apply(function: Callable[[Item], Value], items: Sequence[Item]) -> Value:
    return function(items[0])


def _is_out_of_memory(outcome: Outcome) -> bool:
    return isinstance(outcome.value, MemoryError)


class Runner:
    """Owns the workers, which start on first need and end with the ``with`` block."""

    def __init__(self, options: BatchOptions | None = None) -> None:
        self.options = options or BatchOptions()
        self._pool: Pool | None = None
        self._cleanup = ExitStack()
        self.most_workers = 0
        """The most workers that were in use at once."""

    def __enter__(self) -> Self:
        if self.options.scheduler:
            self._pool_for(0, worth_a_cluster=True)  # A wrong address is best known at once.
        else:
            self._say(f"Device: {self.device} ({self.choice.reason})")
        self._cleanup.enter_context(unwind_on_sigterm())
        return self

    def __exit__(self, *exception: object) -> None:
        with self._cleanup:
            self.release()

    @cached_property
    def choice(self) -> DeviceChoice:
        """This machine's device. The workers of a cluster that we join choose their own."""
        request = self.options.device
        return choose_device("auto" if self.options.scheduler and request == "gpu" else request)

    @cached_property
    def device(self) -> Device:
        """The device for a function given to `map`. In a joined cluster, the first worker's."""
        if self.options.scheduler and self._pool:
            return self.map(_workers_device, [self.options.device], "Asking a worker")[0]
        return self.choice.device

    def release(self) -> None:
        """Stop the workers. Further work starts new ones."""
        pool, self._pool = self._pool, None
        if pool:
            pool.close()

    def run(self, job: Work, cases: Sequence[Case], description: str) -> list[Record]:
        """A result for each case, in order."""
        results: dict[int, Record] = {}
        for chunk in self.stream(job, cases, description):
            results.update(zip(chunk.indices, chunk.results, strict=True))
        return [results[index] for index in range(len(cases))]

    def stream(
        self, job: Work, cases: Sequence[Case], description: str, *, done: int = 0
    ) -> Generator[Finished, None, None]:
        """Results as they arrive. The progress bar starts at ``done``."""
        weights = [case_weight(case) for case in cases]
        device = None if self.options.scheduler else self.device
        queue = ChunkQueue(weights, most=_CHUNK_CASES[device or "gpu"])
        function = partial(_compute, job, __version__, device, self.options.device)
        large = sum(weights) >= _CLUSTER_BYTES
        timeout_s = self.options.case_timeout_s
        retried: set[Ticket] = set()
        show = self.options.progress and bool(cases)
        with progress_bar(description, done + len(cases), done=done, show=show) as bar:
            for chunk, outcome in self._dispatch(function, cases, queue, timeout_s, large=large):
                if outcome.kind == "done":
                    used, results = outcome.value
                    queue.seconds = min(_CHUNK_S[used], timeout_s / 4)
                    queue.finished(chunk, outcome.seconds)
                    yield Finished(chunk, results, used, outcome.seconds)
                    bar.update(len(chunk))
                elif len(chunk) > 1:
                    if _is_out_of_memory(outcome):
                        queue.shrink(chunk)
                    # Halving would sit out a hang once for every halving.
                    queue.retry(chunk, 1 if outcome.kind == "hung" else (len(chunk) + 1) // 2)
                elif chunk not in retried and (
                    outcome.kind == "crashed" or _is_out_of_memory(outcome)
                ):
                    retried.add(chunk)  # The cause may have been another process.
                    queue.retry(chunk, 1)
                else:
                    message = self._explain(cases[chunk[0]], outcome)
                    yield Finished(chunk, [Record("failed", message)])
                    bar.update()

    def map(
        self, function: Callable[[Item], Value], items: Iterable[Item], description: str
    ) -> list[Value]:
        """``function`` of each item, in order, with no time limit. Its exception is raised here."""
        items = list(items)
        queue = ChunkQueue([1] * len(items), most=1)
        values: dict[int, Value] = {}
        retried: set[Ticket] = set()
        with progress_bar(description, len(items), show=self.options.progress) as bar:
            for chunk, outcome in self._dispatch(partial(_apply, function), items, queue, None):
                if outcome.kind == "done":
                    values[chunk[0]] = outcome.value
                    bar.update()
                elif outcome.kind == "crashed" and chunk not in retried:
                    retried.add(chunk)
                    queue.retry(chunk, 1)
                else:
                    self.release()
                    if outcome.kind == "raised":
                        raise outcome.value
                    raise OvgpuError(
                        f"{description}: a worker died twice on one task ({outcome.value}). "
                        "Try more memory or fewer --workers."
                    )
        return [values[index] for index in range(len(items))]

    def _dispatch(
        self,
        function: Callable[[Any], Any],
        items: Sequence[Any],
        queue: ChunkQueue,
        timeout_s: float | None,
        *,
        large: bool = False,
    ) -> Iterator[tuple[Ticket, Outcome]]:
        """Keep the workers busy until the queue, which the caller may add to, is empty."""
        start, running, pool = time.monotonic(), 0, None
        large = large or bool(self.options.workers)
        while queue or running:
            slow = time.monotonic() - start > _CLUSTER_AFTER_S
            wanted = self._pool_for(len(queue), worth_a_cluster=large or slow)
            if wanted is not pool:
                pool = wanted
                pool.load(function, timeout_s)
            slots = wanted.slots
            self.most_workers = max(self.most_workers, min(slots, len(items)))
            # In a cluster each worker has its next chunk waiting, except near the end.
            while queue and running < slots * (2 if 1 < slots <= len(queue) / 2 else 1):
                chunk = queue.take(slots)
                wanted.submit(chunk, [items[index] for index in chunk])
                running += 1
            chunk, outcome = wanted.collect()
            running -= 1
            if outcome.kind == "unfit":
                raise OvgpuError(f"a worker cannot do this work: {outcome.value}")
            yield chunk, outcome

    def _pool_for(self, waiting: int, *, worth_a_cluster: bool) -> Pool:
        options = self.options
        if self._pool is not None and not isinstance(self._pool, SoloPool):
            return self._pool
        if options.workers == 0:
            self._pool = InlinePool()
        elif options.scheduler:
            from ovgpu.batch.workers.cluster import join_cluster

            self._pool = join_cluster(options, self._say)
        elif worth_a_cluster and waiting > 1 and self._local_workers > 1:
            from ovgpu.batch.workers.cluster import start_cluster

            self.release()
            self._pool = start_cluster(self.device, self._local_workers)
        elif self._pool is None:
            self._pool = SoloPool(may_fork=self.device == "cpu")
        return self._pool

    @cached_property
    def _local_workers(self) -> int:
        if self.device == "gpu":
            return min(self.options.workers or self.choice.gpus, self.choice.gpus)
        if self.options.workers:
            return self.options.workers
        from ovgpu.batch.workers.allotment import cpu_workers

        return cpu_workers()

    def _explain(self, case: Case, outcome: Outcome) -> str:
        if outcome.kind == "hung":
            limit = self.options.case_timeout_s
            cause = f"not finished after {limit:g} s. If it is only slow, raise --case-timeout."
        elif outcome.kind == "crashed":
            cause = f"its worker died twice ({outcome.value}). The file may be damaged or too big."
        elif _is_out_of_memory(outcome):
            cause = "out of memory, even alone. Run again with more memory or on another --device."
        elif isinstance(outcome.value, OvgpuError):
            return str(outcome.value)
        else:
            cause = f"unexpected {type(outcome.value).__name__}: {outcome.value}"
        return f"{case.path}: {cause}"

    def _say(self, text: str) -> None:
        if self.options.progress:
            print(text, file=sys.stderr)
