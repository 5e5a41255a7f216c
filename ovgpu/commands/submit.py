"""Submit a command to Slurm as a job array and a merge."""

import os
import time
from collections.abc import Sequence
from pathlib import Path

from ovgpu.batch.progress import progress_bar
from ovgpu.batch.queues import slurm
from ovgpu.batch.queues.slurm import Resources
from ovgpu.batch.run import RESERVED_NAMES
from ovgpu.batch.status import RunStatus, run_status
from ovgpu.batch.store.plan import forget_tables
from ovgpu.io.files import STATE
from ovgpu.io.output.folder import OutputFolder
from ovgpu.io.output.owner import require_owner

_LONGEST_PAUSE_S = 30.0


def log_folder(out: str | os.PathLike[str]) -> Path:
    return Path(out).absolute() / STATE / "logs"


def submit(
    command: Sequence[str], out: str | os.PathLike[str], resources: Resources, shards: int
) -> tuple[str, str]:
    """Queue ``command``, such as ``["score", ...]``, whose --out is ``out``.

    Returns the job ids of the array and of the merge.
    """
    scripts = slurm.scripts(command, resources, shards, log_folder(out))
    folder = OutputFolder(out)
    require_owner(folder, command[0])
    folder.require_free(RESERVED_NAMES)
    log_folder(out).mkdir(parents=True, exist_ok=True)
    jobs = slurm.submit_scripts(*scripts, folder.state)
    forget_tables(folder.state)
    return jobs


def wait(out: str | os.PathLike[str], *, progress: bool = True) -> RunStatus:
    """Follow a run until its jobs have left the queue."""
    pause_s = 0.5
    with progress_bar("Cases", 0, show=progress) as bar:
        while True:
            status = run_status(out)
            bar.total = status.counts.total()
            bar.update(bar.total - status.counts["waiting"] - bar.n)
            # None is no answer: a busy controller times out now and then.
            if all(tasks == {} for tasks in status.jobs.values()):
                return status
            time.sleep(pause_s)
            pause_s = min(1.2 * pause_s, _LONGEST_PAUSE_S)
