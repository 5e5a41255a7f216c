"""How ovgpu's own Dask schedulers and workers differ from the stock ones.

Any Dask program can load this: ``--preload ovgpu.batch.workers.preload``.
"""

from typing import Any

from distributed import Worker

LOOPBACK = "127.0.0.1"
SERVER_OPTIONS: dict[str, Any] = {
    "dashboard": False,
    "dashboard_address": f"{LOOPBACK}:0",
    "preload": [__name__],
}
CONFIG = {
    # The HTTP port is open for a moment before `dask_setup` runs: leave it nothing to serve.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # These take samples for the dashboard, and the GIL from the job.
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "5s",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.worker.profile.enabled": False,
    "distributed.diagnostics.nvml": False,
}


def dask_setup(server: Any) -> None:
    """Close the HTTP port. Dask opens one even without a dashboard, and it asks for no key."""
    server.http_server.stop()


class WorkerWithoutPlugins(Worker):
    """Declines the plugins that dask-cuda gives each worker, for which it has no option.

    One pins the worker to the cores near its GPU, allotted to us or not. Another imports cuDF,
    which takes seconds and replaces CuPy's memory pool. The rest do nothing by default.
    """

    def __init__(self, *arguments: Any, plugins: object = (), **options: Any) -> None:
        super().__init__(*arguments, **options)
