"""Progress, on standard error."""

import sys
import threading
from collections.abc import Callable
from itertools import chain, repeat
from typing import TextIO

from tqdm import tqdm


class _Bar(tqdm):
    monitor_interval = 0  # tqdm's watcher thread would rule out forking a worker.


_Bar.set_lock(threading.RLock())  # The default is a named semaphore, which a kill leaks.


class _Lines(_Bar):
    @staticmethod
    def status_printer(file: TextIO) -> Callable[[str], None]:
        breaks = chain([""], repeat("\n"))  # tqdm ends the last line itself.
        return lambda status: print(next(breaks) + status, end="", file=file, flush=True)


def progress_bar(description: str, total: int, *, done: int = 0, show: bool = True) -> tqdm:
    """A bar on a terminal; in a log file, a line every half minute."""
    bar, interval_s = (_Bar, 0.2) if sys.stderr.isatty() else (_Lines, 30.0)
    return bar(
        desc=description,
        total=total,
        initial=done,
        unit="",
        miniters=1,
        smoothing=0.05,
        mininterval=interval_s,
        disable=not show,
        file=sys.stderr,
    )
