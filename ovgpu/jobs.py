"""How a worker gets through a chunk: it reads its own files, and a bad one fails alone."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from ovgpu.backend import Device
from ovgpu.case import Case, Record, scan_columns
from ovgpu.errors import OvgpuError
from ovgpu.io.scans import read_case
from ovgpu.scan import Scan

Item = TypeVar("Item")
_Loaded = tuple[Record, list[Any], int]
"""A case's result so far, what was admitted of it, and its voxels."""

# Cases are taken together up to the size of the CPU's cache, or a fraction of a GPU's memory.
_WAVE_VOXELS = {"cpu": 2**22, "gpu": 2**28}
_GPU_READERS = 8


def in_waves(
    admit: Callable[[Case, Scan], Item],
    compute: Callable[[list[Item]], Sequence[Record]],
    cases: Sequence[Case],
    device: Device,
) -> list[Record]:
    """A result for each case, with the scan's columns filled in.

    ``admit`` runs beside the reading, and its `OvgpuError` fails that case. ``compute`` takes as
    many admitted cases at a time as suit the device, while threads read ahead for a GPU.
    """

    def read(case: Case) -> _Loaded:
        result = Record("failed")
        try:
            scan = read_case(case, device)
            result.row = scan_columns(scan)
            return result, [admit(case, scan)], scan.pixels.size
        except OvgpuError as error:
            result.message = str(error)
            return result, [], 0

    results: list[Record] = []
    wave: list[Item] = []
    places: list[int] = []
    voxels = 0
    loaded = _read_ahead(read, cases) if device == "gpu" else map(read, cases)
    for result, admitted, size in loaded:
        places += [len(results)] * len(admitted)
        results.append(result)
        wave += admitted
        voxels += size
        if wave and (voxels >= _WAVE_VOXELS[device] or len(results) == len(cases)):
            for place, done in zip(places, compute(wave), strict=True):
                done.row = results[place].row | done.row
                results[place] = done
            wave, places, voxels = [], [], 0
    return results


def each_case(
    function: Callable[[Case, Scan], Record], cases: Sequence[Case], device: Device
) -> list[Record]:
    """`in_waves` for work that takes one case at a time."""

    def attempt(case: Case, scan: Scan) -> Record:
        try:
            return function(case, scan)
        except OvgpuError as error:
            return Record("failed", str(error))

    def compute(wave: list[tuple[Case, Scan]]) -> list[Record]:
        return [attempt(*pair) for pair in wave]

    return in_waves(lambda case, scan: (case, scan), compute, cases, device)


def _read_ahead(read: Callable[[Case], _Loaded], cases: Sequence[Case]) -> Iterator[_Loaded]:
    """Threads keep about a wave of scans ready, as judged by the size of the latest one."""
    with ThreadPoolExecutor(_GPU_READERS) as readers:
        pending: deque[Future[_Loaded]] = deque()
        ahead = _GPU_READERS
        for case in cases:
            pending.append(readers.submit(read, case))
            while len(pending) > ahead:
                yield (loaded := pending.popleft().result())
                ahead = min(max(_WAVE_VOXELS["gpu"] // max(loaded[2], 1), 1), 256)
        while pending:
            yield pending.popleft().result()
