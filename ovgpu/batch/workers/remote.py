"""What runs in a Dask worker: each of its threads hands calls to a process of its own.

So a crash or a hang never costs the Dask worker, and a lost worker is never blamed on a case.
"""

import threading
from typing import Any

from distributed import WorkerPlugin, get_worker

from ovgpu.batch.workers.process import WorkerProcess


class Processes(WorkerPlugin):
    """One client's processes. They end when the client removes this plugin."""

    def setup(self, worker: Any) -> None:
        self.by_thread: dict[int, WorkerProcess] = {}

    def teardown(self, worker: Any) -> None:
        for process in list(self.by_thread.values()):
            process.close()


class Function(WorkerPlugin):
    """A pickled function. As a plugin it reaches each worker once, also one that joins later."""

    def __init__(self, code: bytes, timeout_s: float | None) -> None:
        self.code = code
        self.timeout_s = timeout_s


def call(processes: str, function: str, argument: bytes) -> bytes:
    """The task. The first two arguments name the plugins."""
    plugins: dict[str, Any] = get_worker().plugins
    process = plugins[processes].by_thread.setdefault(threading.get_ident(), WorkerProcess())
    return process.call(plugins[function].code, argument, plugins[function].timeout_s)
