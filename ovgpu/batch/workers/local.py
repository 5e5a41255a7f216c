"""Start a Dask cluster on this machine."""

import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection, Pipe

from ovgpu.batch.workers.calls import Workers
from ovgpu.batch.workers.interpreter import start_python
from ovgpu.errors import OvgpuError

_STOP_S = 30


def start_cluster(places: Callable[[], Sequence[str | None]]) -> Workers:
    """A worker for each of ``places()``: a GPU's id, or None for a core.

    The scheduler and nannies live in a process of their own. In this one, the nannies would run
    the user's script again in every worker, and change our environment variables.
    """
    with ExitStack() as resources:
        pipe, theirs = Pipe()
        with theirs:
            node = start_python("ovgpu.batch.workers.node", [theirs.fileno()])
        resources.callback(_stop, node, pipe)
        # The workers will need the modules that this command has needed.
        modules = [name for name in list(sys.modules) if name.startswith("ovgpu.")]
        try:
            pipe.send(modules)
            # Both of these lines import Dask, which now overlaps with the start of the node.
            from ovgpu.batch.workers.cluster import DaskWorkers

            pipe.send(places())
            answer = pipe.recv()
        except (EOFError, ConnectionError):
            answer = f"exit status {node.wait()}"
        if isinstance(answer, str):
            raise OvgpuError(f"the workers did not start ({answer}). Try `ovgpu doctor`.")
        address, security = answer
        return DaskWorkers(address, security, resources, ours=True)


def _stop(node: subprocess.Popen[bytes], pipe: Connection) -> None:
    with pipe, suppress(OSError):
        pipe.send(None)
        pipe.poll(_STOP_S)  # Returns the moment that the node has killed its workers and gone.
    with suppress(subprocess.TimeoutExpired):
        node.wait(1)
    node.kill()
    node.wait()
