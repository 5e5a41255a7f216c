"""Time ovgpu beside its peers, on the same work in the same run.

    python scripts/peers [texture] [stages] [pipeline] [gpu]

Peers that are not installed are named and left out; docs/speed.md says how to install them.
CPU figures are the least CPU time of one thread, taken turn about so that drift hits all alike.
"""

import os
import sys
import time
from collections.abc import Callable, Mapping

for _variable in ("OMP", "OPENBLAS", "NUMBA"):
    os.environ[f"{_variable}_NUM_THREADS"] = "1"
os.environ["ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"] = "1"

from work import Contest, Entry  # noqa: E402

from ovgpu.bench.timing import hardware  # noqa: E402

PARTS = ("texture", "stages", "pipeline", "gpu")


def race(entries: Mapping[str, Entry], clock: Callable[[], float]) -> dict[str, float]:
    """Seconds an item. The first round warms up, and slow entries run fewer rounds."""
    times: dict[str, list[float]] = {name: [] for name in entries}
    for _ in range(10):
        for name, (call, _) in entries.items():
            if len(times[name]) < 2 or sum(times[name][1:]) < 3:
                start = clock()
                call()
                times[name].append(clock() - start)
    return {name: min(times[name][1:]) / items for name, (_, items) in entries.items()}


def show(contest: Contest, clock: Callable[[], float]) -> None:
    print(f"\n{contest.title}")
    seconds = race(contest.entries, clock)
    for name, taken in seconds.items():
        ratio = "" if name == "ovgpu" else f"{taken / seconds['ovgpu']:9.1f}x"
        print(f"  {name:<36}{taken * 1e3:12.3f} ms{ratio}", flush=True)


def main(parts: list[str]) -> None:
    if set(parts) - set(PARTS):
        sys.exit(__doc__)
    print(hardware())
    for part in parts or PARTS:
        try:
            for contest in __import__(part).contests():
                show(contest, time.perf_counter if part == "gpu" else time.process_time)
        except ModuleNotFoundError as error:
            print(f"\n{part}: left out, since {error.name} is not installed")


main(sys.argv[1:])
