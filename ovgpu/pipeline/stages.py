"""Read, compute and finish: three stages that overlap, each on a different wave.

For a GPU, threads read the next wave and finish the last one while the calling thread does nothing
but feed the device. A CPU's worker has one core, so there the stages take turns.
"""

import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from itertools import repeat
from typing import Any, Generic, TypeVar

from ovgpu import budget
from ovgpu.backend import Device, get_backend
from ovgpu.case import Case, Record, scan_columns
from ovgpu.errors import OvgpuError
from ovgpu.io.scans import read_case
from ovgpu.pipeline.wave import AnySubject, Wave, waves_of
from ovgpu.scan import Scan

Computed = TypeVar("Computed")
Item = TypeVar("Item")
Value = TypeVar("Value")


class Task(ABC, Generic[AnySubject, Computed]):
    """What is done in each stage. An `OvgpuError` in `read` or `finish` fails that case alone."""

    @abstractmethod
    def read(self, case: Case, scan: Scan) -> AnySubject:
        """On the host: pair the scan with its mask, and check that it can be used."""

    @abstractmethod
    def compute(self, wave: Wave[AnySubject]) -> Sequence[Computed]:
        """On the device: something for each case, which holds no device memory."""

    @abstractmethod
    def finish(self, subject: AnySubject, computed: Computed) -> Record:
        """On the host: encode the mask and the picture, and build the row."""

    def __call__(self, cases: Sequence[Case], device: Device) -> list[Record]:
        """A record for each case, with the scan's columns filled in."""
        return _Chunk(self, cases, device).run()


class _Chunk:
    """One pass of some cases through a task. Each thread writes only to its own case's record."""

    def __init__(self, task: Task[Any, Any], cases: Sequence[Case], device: Device) -> None:
        self._task, self._cases, self._backend = task, cases, get_backend(device)
        self._threads = budget.WORKER_CORES[device] - 1
        self._records = [Record("failed") for _ in cases]
        self._index_of: dict[Any, int] = {}

    def run(self) -> list[Record]:
        one = min(self._threads, 1)
        with ExitStack() as stages:
            read = _overlapped(self._read, range(len(self._cases)), self._threads)
            waves = waves_of(filter(None, stages.enter_context(closing(read))), self._backend)
            ready = _overlapped(lambda _: next(waves, None), repeat(None), one)
            computed = map(self._compute, iter(stages.enter_context(closing(ready)).__next__, None))
            deque(_overlapped(self._finish_wave, computed, one), maxlen=0)
        return self._records

    def _read(self, index: int) -> Any:
        """The case's subject, or None if it has failed."""
        record = self._records[index]
        with _stage("read", record):
            scan = read_case(self._cases[index], self._backend.device)
            record.row = scan_columns(scan)
            subject = self._task.read(self._cases[index], scan)
            self._index_of[subject] = index
            return subject
        return None

    def _compute(self, wave: Wave[Any]) -> list[tuple[int, Any, Any]]:
        start = time.perf_counter()
        computed = self._task.compute(wave)
        self._backend.trim_memory(budget.KEPT_GPU_BYTES)
        indices = [self._index_of.pop(subject) for subject in wave.subjects]
        for index in indices:
            self._records[index].seconds["compute"] = (time.perf_counter() - start) / len(wave)
        return list(zip(indices, wave.subjects, computed, strict=True))

    def _finish_wave(self, computed: list[tuple[int, Any, Any]]) -> None:
        deque(_overlapped(lambda item: self._finish(*item), computed, self._threads), maxlen=0)

    def _finish(self, index: int, subject: Any, computed: Any) -> None:
        begun = self._records[index]
        with _stage("finish", begun):
            record = self._records[index] = self._task.finish(subject, computed)
            record.row, record.seconds = begun.row | record.row, begun.seconds


@contextmanager
def _stage(name: str, record: Record) -> Iterator[None]:
    """Time a stage, and note its `OvgpuError` in a record that has not yet succeeded."""
    start = time.perf_counter()
    try:
        yield
    except OvgpuError as error:
        record.message = str(error)
    record.seconds[name] = time.perf_counter() - start


def _overlapped(
    function: Callable[[Item], Value], items: Iterable[Item], threads: int
) -> Generator[Value, None, None]:
    """`map`, with each of ``threads`` one item ahead of the caller. With none, plain `map`."""
    if not threads:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Value]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
