"""Progress, on standard error."""

import sys
import threading

from tqdm import tqdm


class _Bar(tqdm):
    monitor_interval = 0  # tqdm's watcher thread would rule out forking a worker.


_Bar.set_lock(threading.RLock())  # The default is a named semaphore, which a kill leaks.


def progress_bar(description: str, total: int, *, done: int = 0, show: bool = True) -> tqdm:
    """A bar on a terminal; in a log file, a line every half minute."""
    return _Bar(
        desc=description,
        total=total,
        initial=done,
        unit="",
        miniters=1,
        smoothing=0.05,
        mininterval=0.2 if sys.stderr.isatty() else 30.0,
        disable=not show,
        file=sys.stderr,
    )
