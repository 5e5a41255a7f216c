"""The process from which a node's workers are forked, so that modules are imported only once."""

import gc
import multiprocessing
import multiprocessing.forkserver
import os
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

_MODULES = "OVGPU_FORK_SERVER_IMPORTS"


def start_fork_server(modules: Sequence[str]) -> str:
    """Returns at once, with the start method for multiprocessing."""
    multiprocessing.set_forkserver_preload([__name__])
    os.environ[_MODULES] = " ".join(modules)
    try:
        multiprocessing.forkserver.ensure_running()
    except OSError:  # The path of its socket may be too long, if TMPDIR is.
        return "spawn"
    finally:
        del os.environ[_MODULES]
    return "forkserver"


# This runs in the fork server. Modules live for ever, so the garbage collector is kept off them:
# it would take a fifth of the import time, and later make each worker copy their memory.
if _MODULES in os.environ:
    gc.disable()
    for _name in os.environ.pop(_MODULES).split():
        with suppress(Exception):  # A worker that needs the module will report the error.
            import_module(_name)
    gc.freeze()
    gc.enable()
