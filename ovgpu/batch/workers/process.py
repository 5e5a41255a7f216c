"""A worker process: the only place where a case is computed, so a crash or hang ends there.

It talks to its parent over a private socket pair, and never imports the parent's main script.
"""

import ctypes
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe
from typing import Any, Literal

import cloudpickle

from ovgpu.errors import OvgpuError

_ONE_THREAD = dict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "NUMBA_NUM_THREADS",
        "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
    ),
    "1",
)
# A client that vanished must not hold a shared cluster's GPUs for ever.
_IDLE_S = 600
_PR_SET_PDEATHSIG = 1


@dataclass(frozen=True)
class Outcome:
    """How one call ended."""

    kind: Literal["done", "raised", "crashed", "hung", "unfit"]
    """``unfit``: this worker cannot run the function at all, whatever the argument."""
    value: Any = None
    """The result, the exception, or words on the cause."""
    seconds: float = 0.0


class UnfitWorkerError(OvgpuError):
    """The fault lies with the worker and not with the case."""


def attempt(function: Callable[[Any], Any], argument: Any) -> Outcome:
    start = time.perf_counter()
    try:
        return Outcome("done", function(argument), time.perf_counter() - start)
    except UnfitWorkerError as error:
        return Outcome("unfit", str(error))
    except Exception as error:
        return Outcome("raised", error)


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


def serve(connection: Connection) -> None:
    """Answer calls until the parent hangs up."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if sys.platform == "linux":
        # Even a hung worker must not outlive a parent that was killed.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    with suppress(EOFError, ConnectionError):
        while connection.poll(_IDLE_S):
            code, argument = connection.recv()
            if code is not None:
                loaded = attempt(pickle.loads, code)
                connection.send(None)
            if loaded.kind == "done":
                outcome = attempt(loaded.value, pickle.loads(argument))
            else:
                outcome = Outcome("unfit", f"it could not load the job ({loaded.value!r})")
            if outcome.kind == "raised":
                outcome = Outcome("raised", _portable(outcome.value))
            # A failed kernel spoils its CUDA context for good, and a fresh one has all its memory.
            spoilt = outcome.kind != "done" and "cupy" in sys.modules
            connection.send((spoilt, cloudpickle.dumps(outcome)))


class _Fork:
    """A copy of this process. It skips the imports, which are most of a small run's time."""

    def __init__(self, ours: Connection, theirs: Connection) -> None:
        self.pid = os.fork()
        if self.pid == 0:
            try:
                from threadpoolctl import threadpool_limits

                ours.close()
                os.environ.update(_ONE_THREAD)
                threadpool_limits(1)
                serve(theirs)
            finally:
                os._exit(1)

    def kill(self) -> None:
        os.kill(self.pid, signal.SIGKILL)

    def wait(self) -> int:
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])


def _spawn(theirs: Connection) -> subprocess.Popen[bytes]:
    program = f"from {__name__} import Connection, serve; serve(Connection({theirs.fileno()}))"
    search_path = os.pathsep.join(filter(None, sys.path))
    return subprocess.Popen(
        [sys.executable, "-P", "-c", program],
        stdin=subprocess.DEVNULL,
        pass_fds=[theirs.fileno()],
        env=os.environ | _ONE_THREAD | {"PYTHONPATH": search_path},
    )


def _describe(status: int) -> str:
    if status >= 0:
        return f"exit status {status}"
    hint = ", as when memory runs out" * (status == -signal.SIGKILL)
    return f"{signal.strsignal(-status)}{hint}"


class WorkerProcess:
    """Starts on first use, and again after it died. Takes one call at a time."""

    def __init__(self, *, may_fork: bool = False) -> None:
        self._may_fork = may_fork
        self._process: _Fork | subprocess.Popen[bytes] | None = None
        self._code: bytes | None = None
        self._closed = False
        self._lock = threading.Lock()

    def call(self, code: bytes, argument: bytes, timeout_s: float | None) -> bytes:
        """Apply a pickled function to a pickled argument; gives the pickled `Outcome`.

        The function is sent only when it differs from the last one.
        """
        try:
            if self._process is None or self._connection.poll():  # Readable while idle: dead.
                self._start()
            self._connection.send((None if code is self._code else code, argument))
            if code is not self._code:
                self._connection.recv()  # Starting and importing do not count against the case.
                self._code = code
            if self._connection.poll(min(timeout_s, 2e6) if timeout_s else None):  # poll's limit
                spoilt, outcome = self._connection.recv()
                if spoilt:
                    self._stop()
                return outcome
        except (EOFError, ConnectionError):
            return pickle.dumps(Outcome("crashed", _describe(self._stop())))
        self._stop()
        return pickle.dumps(Outcome("hung"))

    def close(self) -> None:
        """End the process now. Another thread may be waiting in `call`."""
        self._closed = True
        self._end()

    def _start(self) -> None:
        if self._process:
            self._stop()
        with self._lock:
            if self._closed:
                raise RuntimeError("the run has ended")
            self._connection, theirs = Pipe()
            with theirs:
                alone = sys.platform == "linux" and threading.active_count() == 1
                fork = self._may_fork and alone
                self._process = _Fork(self._connection, theirs) if fork else _spawn(theirs)

    def _end(self) -> int:
        with self._lock:
            process, self._process, self._code = self._process, None, None
        if process is None:
            return -signal.SIGKILL
        process.kill()
        return process.wait()

    def _stop(self) -> int:
        status = self._end()
        self._connection.close()
        return status
