"""One call of a function on a worker: how it is guarded, and how it can end."""

import faulthandler
import pickle
import re
import sys
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Any, Literal, Protocol

import cloudpickle

from ovgpu.backend.devices import reset_gpu
from ovgpu.errors import OvgpuError

Chunk = tuple[int, ...]
"""The indices of the items in one call."""
_LONGEST_TIMEOUT_S = 1e8  # faulthandler refuses infinity.


@dataclass(frozen=True)
class CallResult:
    """How one call ended."""

    kind: Literal["done", "raised", "crashed", "hung", "lost", "unfit"]
    """``lost``: the worker went away for a reason of its own, as when its node fails.
    ``unfit``: this worker cannot run the function at all, whatever the argument."""
    value: Any = None
    """The result, the exception, or words on the cause."""
    seconds: float = 0.0


class UnfitWorkerError(OvgpuError):
    """The fault lies with the worker and not with the case."""


class Workers(Protocol):
    """What a `Runner` needs of the processes that compute."""

    @property
    def slots(self) -> int:
        """How many calls run at once."""

    def load(self, function: Callable[[Any], Any], timeout_s: float | None) -> None:
        """Set the function that the next calls apply. No call may be in progress."""

    def submit(self, chunk: Chunk, argument: Any) -> None: ...

    def collect(self) -> tuple[Chunk, CallResult] | None:
        """Wait for any submitted call to end. None means that `slots` has changed instead."""

    def close(self) -> None:
        """Stop at once, also in the middle of calls."""


def attempt(function: Callable[[Any], Any], argument: Any) -> CallResult:
    start = time.perf_counter()
    try:
        return CallResult("done", function(argument), time.perf_counter() - start)
    except UnfitWorkerError as error:
        return CallResult("unfit", str(error))
    except Exception as error:
        return CallResult("raised", error)


class GuardedFunction:
    """A function on its way to a worker, whose process ends if a call takes too long."""

    def __init__(self, function: Callable[[Any], Any], timeout_s: float | None) -> None:
        self._code = cloudpickle.dumps(function)
        self._timeout_s = min(timeout_s or _LONGEST_TIMEOUT_S, _LONGEST_TIMEOUT_S)

    @cached_property
    def _loaded(self) -> CallResult:
        return attempt(pickle.loads, self._code)

    def __call__(self, argument: bytes, crash_log: IO[bytes]) -> tuple[bytes, bool]:
        """The pickled `CallResult` for a pickled argument, and whether to replace this process.

        If the process dies instead, `cause_of_death` can tell why from ``crash_log``.
        """
        if self._loaded.kind != "done":  # Loading imports modules, which is not timed.
            reason = f"it could not load the job ({self._loaded.value!r})"
            return pickle.dumps(CallResult("unfit", reason)), False
        faulthandler.enable(crash_log)
        # This timer is a thread in C, so it fires even while a stuck library holds the GIL.
        faulthandler.dump_traceback_later(self._timeout_s, exit=True, file=crash_log)
        try:
            result = attempt(lambda data: self._loaded.value(pickle.loads(data)), argument)
            if result.kind != "raised":
                return cloudpickle.dumps(result), False
            result = CallResult("raised", _portable(result.value))
            return cloudpickle.dumps(result), "cupy" in sys.modules and not reset_gpu()
        finally:
            faulthandler.cancel_dump_traceback_later()
            faulthandler.disable()


def cause_of_death(crash_log: bytes) -> CallResult:
    """Read the first line that faulthandler wrote. SIGKILL lets it write none."""
    if crash_log.startswith(b"Timeout"):
        return CallResult("hung")
    signal = re.match(rb"Fatal Python error: (.*)", crash_log)
    return CallResult(
        "crashed", signal[1].decode() if signal else "killed, as when memory runs out"
    )


def _portable(error: Exception) -> Exception:
    """An exception that survives pickling, with its traceback as a note."""
    trace = "".join(traceback.format_exception(error))
    try:
        error = pickle.loads(cloudpickle.dumps(error))
    except Exception:
        stand_in = MemoryError if isinstance(error, MemoryError) else RuntimeError
        error = stand_in(f"{type(error).__name__}: {error}")
    error.add_note(f"In the worker:\n{trace}")
    return error
