"""How a worker gets through a chunk: it reads its own files, and a bad one fails alone."""

import hashlib
import json
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from ovgpu.backend import Device
from ovgpu.case import Case, CaseResult, scan_columns
from ovgpu.errors import OvgpuError
from ovgpu.io.scans import read_case
from ovgpu.scan import Scan

Item = TypeVar("Item")

# Cases are taken together up to the size of the CPU's cache, or a fraction of a GPU's memory.
_WAVE_VOXELS = {"cpu": 2**22, "gpu": 2**28}
_GPU_READERS = 8


def digest(*parts: object) -> str:
    """A job's key, from everything but the case that its results depend on."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def in_waves(
    admit: Callable[[Case, Scan], Item],
    compute: Callable[[list[Item]], Sequence[CaseResult]],
    cases: Sequence[Case],
    device: Device,
) -> list[CaseResult]:
    """A result for each case, with the scan's columns filled in.

    ``admit`` runs beside the reading, and its `OvgpuError` fails that case. ``compute`` takes as
    many admitted cases at a time as suit the device, while threads read ahead for a GPU.
    """

    def read(case: Case) -> tuple[CaseResult, list[Item], int]:
        result = CaseResult("failed")
        try:
            scan = read_case(case, device)
            result.row = scan_columns(scan)
            return result, [admit(case, scan)], scan.pixels.size
        except OvgpuError as error:
            result.message = str(error)
            return result, [], 0

    results: list[CaseResult] = []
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
    function: Callable[[Case, Scan], CaseResult], cases: Sequence[Case], device: Device
) -> list[CaseResult]:
    """`in_waves` for work that takes one case at a time."""

    def attempt(case: Case, scan: Scan) -> CaseResult:
        try:
            return function(case, scan)
        except OvgpuError as error:
            return CaseResult("failed", str(error))

    def compute(wave: list[tuple[Case, Scan]]) -> list[CaseResult]:
        return [attempt(*pair) for pair in wave]

    return in_waves(lambda case, scan: (case, scan), compute, cases, device)


def _read_ahead(read: Callable[[Case], Item], cases: Sequence[Case]) -> Iterator[Item]:
    with ThreadPoolExecutor(_GPU_READERS) as readers:
        pending: deque[Future[Item]] = deque()
        for case in cases:
            pending.append(readers.submit(read, case))
            if len(pending) > 4 * _GPU_READERS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
