"""Computing without Dask, one call at a time: in this process, or in one child process.

The child exists because a tiny job should start at once and still survive a crash or a hang.
Dask's nanny would need a cluster, and Python's own executors a `__main__` guard in every script.
"""

import ctypes
import os
import pickle
import signal
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, Pipe
from typing import Any

import cloudpickle

from ovgpu.backend.threads import one_thread
from ovgpu.batch.workers.calls import CallResult, Chunk, GuardedFunction, attempt, cause_of_death
from ovgpu.batch.workers.interpreter import ONE_THREAD, start_python

_IDLE_S = 600  # On a shared cluster, the child of a client that vanished must not stay for ever.
_PR_SET_PDEATHSIG = 1


def serve(pipe: int, crash_log: int) -> None:
    """The child's whole life: answer calls until the parent hangs up."""
    if sys.platform == "linux":  # Die with the parent, even in the middle of a call.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    with Connection(pipe) as parent, os.fdopen(crash_log, "wb") as log, suppress(EOFError, OSError):
        function: Any = None
        while parent.poll(_IDLE_S):
            new, argument = parent.recv()
            function = new or function
            parent.send(function(argument, log))


class ChildProcess:
    """Starts on first use, and again after it died."""

    def __init__(self, *, may_fork: bool = False) -> None:
        self._may_fork = may_fork and sys.platform == "linux"
        self._pid = 0
        self._wait: Callable[[], object]
        self._function: GuardedFunction | None = None

    def call(self, function: GuardedFunction, argument: bytes) -> bytes:
        """The pickled `CallResult`. The function is sent only when it differs from the last."""
        if not self._pid or self._pipe.poll():  # An idle child is readable only when dead.
            self.close()
            self._start()
        try:
            self._pipe.send((None if function is self._function else function, argument))
            self._function = function
            result, replace = self._pipe.recv()
        except (EOFError, ConnectionError):
            log = os.pread(self._crash_log.fileno(), 200, 0)
            result, replace = pickle.dumps(cause_of_death(log)), True
        if replace:
            self.close()
        return result

    def kill(self) -> None:
        """Another thread may call this to end a `call`."""
        if pid := self._pid:
            os.kill(pid, signal.SIGKILL)

    def close(self) -> None:
        if self._pid:
            self.kill()
            self._pid, self._function = 0, None
            self._wait()
            self._pipe.close()
            self._crash_log.close()

    def _start(self) -> None:
        self._pipe, theirs = Pipe()
        self._crash_log = tempfile.TemporaryFile()  # noqa: SIM115
        files = theirs.fileno(), self._crash_log.fileno()
        with theirs:
            # A fork skips the imports, which are most of a tiny job. Threads make it unsafe.
            if self._may_fork and threading.active_count() == 1:
                self._pid = os.fork() or self._serve_forked(*files)
                self._wait = partial(os.waitpid, self._pid, 0)
            else:
                process = start_python(__name__, files)
                self._pid, self._wait = process.pid, process.wait

    def _serve_forked(self, pipe: int, crash_log: int) -> int:
        try:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            from threadpoolctl import threadpool_limits

            self._pipe.close()
            os.environ.update(ONE_THREAD)
            threadpool_limits(1)
            serve(pipe, crash_log)
        finally:
            os._exit(1)


def _on_one_thread(function: Callable[[Any], Any], argument: Any) -> Any:
    with one_thread():
        return function(argument)


class InlineWorker:
    """Makes each call in this process, when it is collected."""

    slots = 1

    def load(self, function: Callable[[Any], Any], timeout_s: float | None) -> None:
        self._call = partial(attempt, partial(_on_one_thread, function))

    def submit(self, chunk: Chunk, argument: Any) -> None:
        self._submitted = chunk, argument

    def collect(self) -> tuple[Chunk, CallResult]:
        chunk, argument = self._submitted
        return chunk, self._call(argument)

    def close(self) -> None:
        """There is no process to stop."""


class ChildWorker(InlineWorker):
    """Makes each call in a `ChildProcess`."""

    def __init__(self, *, may_fork: bool) -> None:
        self._child = ChildProcess(may_fork=may_fork)

    def load(self, function: Callable[[Any], Any], timeout_s: float | None) -> None:
        self._call = partial(self._call_child, GuardedFunction(function, timeout_s))

    def close(self) -> None:
        self._child.close()

    def _call_child(self, function: GuardedFunction, argument: Any) -> CallResult:
        return pickle.loads(self._child.call(function, cloudpickle.dumps(argument)))
