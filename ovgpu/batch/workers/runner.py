"""Run a job over cases, or a function over items, so that one bad case fails alone."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any, Self, TypeVar

from ovgpu import __version__
from ovgpu.backend.arrays import Device
from ovgpu.backend.devices import DeviceChoice, DeviceRequest, choose_device
from ovgpu.batch.options import BatchOptions
from ovgpu.batch.progress import progress_bar
from ovgpu.batch.store.keys import case_weight
from ovgpu.batch.workers.allotment import place_workers
from ovgpu.batch.workers.calls import CallResult, Chunk, UnfitWorkerError, Workers
from ovgpu.batch.workers.chunks import CHUNK_SIZES, ChunkQueue, ChunkSizes
from ovgpu.batch.workers.local import start_cluster
from ovgpu.batch.workers.signals import unwind_on_sigterm
from ovgpu.batch.workers.single import ChildWorker, InlineWorker
from ovgpu.case import Case, Record
from ovgpu.errors import OvgpuError
from ovgpu.io.output.blocks import ColumnBlocks

Item = TypeVar("Item")
Value = TypeVar("Value")

# Starting a cluster takes a second, and several on a GPU. It starts at once for this many bytes of
# input, and otherwise when a single process has spent this long without finishing.
_CLUSTER_BYTES = 8 * 2**20
_CLUSTER_AFTER_S = {"cpu": 2.0, "gpu": 10.0}
# A chunk that is with this many workers when their nodes fail is suspected of being the cause.
_MOST_LOSSES = 4

Work = Callable[[Sequence[Case], Device], list[Record]]
"""Reads a chunk's files and gives a result for each case. It is sent to each worker once."""


@dataclass(frozen=True)
class ChunkRecords:
    """The results of one chunk."""

    indices: Chunk
    results: list[Record]
    device: Device | None = None
    seconds: float = 0.0


@cache
def _workers_device(version: str, request: DeviceRequest) -> Device:
    """The choice of a worker in a cluster that we joined."""
    if version != __version__:
        raise UnfitWorkerError(f"it has ovgpu {__version__}, not {version}. Install the same.")
    try:
        return choose_device(request).device
    except OvgpuError as error:
        raise UnfitWorkerError(str(error)) from error


def _compute(
    job: Work, version: str, device: Device | None, request: DeviceRequest, cases: Sequence[Case]
) -> tuple[Device, list[Record]]:
    device = device or _workers_device(version, request)
    records = [record for _, record in zip(cases, job(cases, device), strict=True)]
    for record in records:
        record.tables = {name: ColumnBlocks.of(table) for name, table in record.tables.items()}
    return device, records


def _apply(function: Callable[[Item], Value], items: Sequence[Item]) -> Value:
    return function(items[0])


def _is_out_of_memory(result: CallResult) -> bool:
    return isinstance(result.value, MemoryError)


class Runner:
    """Owns the workers, which start on first need and end with the ``with`` block."""

    def __init__(self, options: BatchOptions | None = None) -> None:
        self.options = options or BatchOptions()
        self._workers: Workers | None = None
        self._running = 0
        self._cluster_size = 0
        self._cleanup = ExitStack()
        self.most_workers = 0
        """The most workers that were in use at once."""

    def __enter__(self) -> Self:
        if self.options.scheduler:
            self._start_workers(0, large=True)  # A wrong address is best known at once.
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
        if self.options.scheduler and self._workers:
            ask = partial(_workers_device, __version__)
            return self._map(ask, [self.options.device], "Asking a worker", show=False)[0]
        return self.choice.device

    def release(self) -> None:
        """Stop the workers. Further work starts new ones."""
        workers, self._workers = self._workers, None
        self._running = self._cluster_size = 0
        if workers:
            workers.close()

    def run(self, job: Work, cases: Sequence[Case], description: str) -> list[Record]:
        """A result for each case, in order."""
        results: dict[int, Record] = {}
        for chunk in self.stream(job, cases, description):
            results.update(zip(chunk.indices, chunk.results, strict=True))
        return [results[index] for index in range(len(cases))]

    def stream(
        self, job: Work, cases: Sequence[Case], description: str, *, done: int = 0
    ) -> Generator[ChunkRecords, None, None]:
        """Results as they arrive. The progress bar starts at ``done``."""
        if not cases:
            return
        weights = [case_weight(case) for case in cases]
        timeout_s, sizes = self.options.case_timeout_s, CHUNK_SIZES[self.device]
        # The timeout is for one case, but can only be applied to a whole chunk.
        queue = ChunkQueue(weights, replace(sizes, seconds=min(sizes.seconds, timeout_s / 4)))
        device = None if self.options.scheduler else self.device
        function = partial(_compute, job, __version__, device, self.options.device)
        large = sum(weights) >= _CLUSTER_BYTES
        retried: set[Chunk] = set()
        show = self.options.progress
        with progress_bar(description, done + len(cases), done=done, show=show) as bar:
            for chunk, result in self._dispatch(function, cases, queue, timeout_s, large=large):
                if result.kind == "done":
                    used, results = result.value
                    queue.finished(chunk, result.seconds)
                    yield ChunkRecords(chunk, results, used, result.seconds)
                    bar.update(len(chunk))
                elif len(chunk) > 1:
                    if _is_out_of_memory(result):
                        queue.shrink(chunk)
                    # Halving would sit out a hang once for every halving.
                    queue.retry(chunk, 1 if result.kind == "hung" else (len(chunk) + 1) // 2)
                elif chunk not in retried and (
                    result.kind == "crashed" or _is_out_of_memory(result)
                ):
                    retried.add(chunk)  # The cause may have been another process.
                    queue.retry(chunk, 1)
                else:
                    message = self._explain(cases[chunk[0]], result)
                    yield ChunkRecords(chunk, [Record("failed", message)])
                    bar.update()

    def map(
        self, function: Callable[[Item], Value], items: Iterable[Item], description: str
    ) -> list[Value]:
        """``function`` of each item, in order, with no time limit. Its exception is raised here."""
        return self._map(function, list(items), description, show=self.options.progress)

    def _map(
        self, function: Callable[[Item], Value], items: list[Item], description: str, *, show: bool
    ) -> list[Value]:
        queue = ChunkQueue([1] * len(items), ChunkSizes(most_items=1))
        values: dict[int, Value] = {}
        retried: set[Chunk] = set()
        with progress_bar(description, len(items), show=show) as bar:
            for chunk, result in self._dispatch(partial(_apply, function), items, queue, None):
                if result.kind == "done":
                    values[chunk[0]] = result.value
                    bar.update()
                elif result.kind == "crashed" and chunk not in retried:
                    retried.add(chunk)
                    queue.retry(chunk, 1)
                else:
                    self.release()
                    if result.kind == "raised":
                        raise result.value
                    raise OvgpuError(
                        f"{description}: a worker died twice on one task ({result.value}). "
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
    ) -> Iterator[tuple[Chunk, CallResult]]:
        """Keep the workers busy until the queue, which the caller may add to, is empty."""
        if not queue:
            return
        if self._running:  # An earlier stream was left unfinished.
            self.release()
        start, losses = time.monotonic(), Counter[Chunk]()
        workers = self._start_workers(len(queue), large=large)
        workers.load(function, timeout_s)
        while queue or self._running:
            if self._has_outgrown_one_process(len(queue), time.monotonic() - start):
                workers = self._start_workers(len(queue), large=True)
                workers.load(function, timeout_s)
            slots = workers.slots
            self.most_workers = max(self.most_workers, min(slots, len(items)))
            # In a cluster some chunks wait ready, for a worker that finishes while we are busy.
            spare = 0 if isinstance(workers, InlineWorker) else (slots + 1) // 2
            while queue and self._running < slots + spare:
                chunk = queue.take(slots)
                workers.submit(chunk, [items[index] for index in chunk])
                self._running += 1
            if (ended := workers.collect()) is None:
                continue
            chunk, result = ended
            self._running -= 1
            if result.kind == "unfit":
                raise OvgpuError(f"a worker cannot do this work: {result.value}")
            if result.kind == "lost":
                losses[chunk] += 1
                if losses[chunk] < _MOST_LOSSES:
                    queue.retry(chunk, len(chunk))
                    continue
                result = CallResult("crashed", result.value)
            yield chunk, result

    def _has_outgrown_one_process(self, waiting: int, elapsed_s: float) -> bool:
        return (
            isinstance(self._workers, ChildWorker)
            and waiting > 1
            and elapsed_s > _CLUSTER_AFTER_S[self.device]
            and len(self._places) > 1
        )

    def _start_workers(self, waiting: int, *, large: bool) -> Workers:
        """The workers for this many items: those that run already, unless they are too few."""
        options = self.options
        if options.workers == 0:
            self._workers = InlineWorker()
        elif options.scheduler:
            from ovgpu.batch.workers.cluster import join_cluster

            self._workers = self._workers or join_cluster(options, self._say)
        elif waiting > 1 and self._wants_new_cluster(waiting, large=large):
            self.release()
            self._workers = start_cluster(lambda: self._places[:waiting])
            self._cluster_size = len(self._places[:waiting])
        self._workers = self._workers or ChildWorker(may_fork=self.device == "cpu")
        return self._workers

    def _wants_new_cluster(self, waiting: int, *, large: bool) -> bool:
        if self._cluster_size:
            return self._cluster_size < len(self._places[:waiting])
        return large or (self.options.workers or 0) > 1

    @cached_property
    def _places(self) -> Sequence[str | None]:
        places = place_workers(self.choice, self.options.workers)
        if len(places) < (self.options.workers or 0):
            self._say(f"Workers: {len(places)}, as each GPU admits only one process")
        return places

    def _explain(self, case: Case, result: CallResult) -> str:
        if result.kind == "hung":
            limit = self.options.case_timeout_s
            cause = f"not finished after {limit:g} s. If it is only slow, raise --case-timeout."
        elif result.kind == "crashed":
            cause = f"its worker died twice ({result.value}). The file may be damaged or too big."
        elif _is_out_of_memory(result):
            cause = "out of memory, even alone. Run again with more memory or on another --device."
        elif isinstance(result.value, OvgpuError):
            return str(result.value)
        else:
            cause = f"unexpected {type(result.value).__name__}: {result.value}"
        return f"{case.path}: {cause}"

    def _say(self, text: str) -> None:
        if self.options.progress:
            print(text, file=sys.stderr)
