"""What a command sends to a Dask worker: two plugins and its tasks."""

import os
import tempfile
import threading
from pathlib import Path
from typing import Any

from distributed import WorkerPlugin, get_worker

from ovgpu.batch.workers.calls import GuardedFunction
from ovgpu.batch.workers.single import ChildProcess


class FunctionPlugin(WorkerPlugin):
    """Carries a function to each worker once, also to one that joins later."""

    def __init__(self, function: GuardedFunction) -> None:
        self.function = function


class ChildrenPlugin(WorkerPlugin):
    """Holds the processes of `compute_in_child`, and ends them when the command leaves."""

    def setup(self, worker: Any) -> None:
        self.by_thread: dict[int, ChildProcess] = {}

    def teardown(self, worker: Any) -> None:
        for child in list(self.by_thread.values()):
            # An idle child is reaped here, and a busy one by the thread that waits for it.
            child.kill() if worker.state.executing_count else child.close()


def compute(function: str, argument: bytes, log_name: str) -> tuple[bytes, bool]:
    """Call the function of the plugin named ``function``, in the worker's own process."""
    plugin: Any = get_worker().plugins[function]
    path = Path(tempfile.gettempdir(), log_name)
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as crash_log:
        try:
            return plugin.function(argument, crash_log)
        finally:
            path.unlink()


def take_crash_log(log_name: str) -> bytes | None:
    """Runs in the nanny of a dead worker. None if the worker did not die inside `compute`."""
    path = Path(tempfile.gettempdir(), log_name)
    if not path.exists():
        return None
    log = path.read_bytes()
    path.unlink()
    return log


def compute_in_child(function: str, argument: bytes, children: str) -> tuple[bytes, bool]:
    """`compute` for a worker that must not die: it has no nanny, or runs other tasks meanwhile."""
    plugins: dict[str, Any] = get_worker().plugins
    child = plugins[children].by_thread.setdefault(threading.get_ident(), ChildProcess())
    return child.call(plugins[function].function, argument), False
