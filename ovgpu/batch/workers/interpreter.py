"""Start a second Python. Unlike multiprocessing, this never runs the user's script again."""

import os
import subprocess
import sys
from collections.abc import Sequence

ONE_THREAD = dict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "NUMBA_NUM_THREADS",
        "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
    ),
    "1",
)
"""The environment of a worker. There is one a core, so its libraries must start no threads."""


def start_python(module: str, descriptors: Sequence[int]) -> subprocess.Popen[bytes]:
    """Call ``module.serve`` with these open files, in a process that leaves Ctrl-C to us."""
    program = (
        "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); "
        f"from {module} import serve; serve(*{list(descriptors)})"
    )
    return subprocess.Popen(
        [sys.executable, "-P", "-c", program],
        stdin=subprocess.DEVNULL,
        pass_fds=descriptors,
        env=os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
    )
