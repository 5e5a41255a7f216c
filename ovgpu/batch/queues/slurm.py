"""A Slurm job array of shards, and the job that merges them. Nodes share only the file system."""

import json
import re
import shlex
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ovgpu.budget import WORKER_CORES
from ovgpu.errors import OvgpuError
from ovgpu.io.files import write_atomic

_SUBMISSION = "submission.json"
_REQUEUES = 5
_WORKERS_A_GPU = 3
_CORES_WITHOUT_GPU = 4
_SCRIPT = """\
#!/bin/bash
# {purpose}
{directives}

# Near the time limit, queue again: the next start carries on from the finished cases.
trap '[ "${{SLURM_RESTART_COUNT:-0}}" -lt {requeues} ] && scontrol requeue "{job}"; warned=1' USR1
{setup}
{command} &
warned=1
while [ -n "$warned" ]; do
    warned=
    wait $!
    status=$?
done
exit $status
"""


@dataclass(frozen=True)
class Resources:
    """What each job asks for. None leaves the choice to the site."""

    gpus: int = 1
    gpu_type: str | None = None
    cpus: int | None = None
    """None for enough to keep the GPUs fed: see `cores`."""
    partition: str | None = None
    account: str | None = None
    time: str | None = None
    memory: str | None = None
    directives: Sequence[str] = ()
    """Further options of the queue's own, such as ``--qos=long``, as typed in a script."""
    setup: Sequence[str] = ()
    """Shell lines that run first, such as ``module load cuda``."""

    def __post_init__(self) -> None:
        if self.gpus < 0 or self.cores < 1:
            raise OvgpuError("a job needs --gpus of 0 or more and --cpus of 1 or more")
        for text in (self.gpu_type, self.partition, self.account, self.time, self.memory):
            one_line(text or "")
        for text in self.directives:
            if not one_line(text).startswith("-"):
                raise OvgpuError(f"--directive {text!r}: give an option, such as --qos=long")

    @property
    def cores(self) -> int:
        if self.cpus is not None:
            return self.cpus
        return self.gpus * _WORKERS_A_GPU * WORKER_CORES["gpu"] or _CORES_WITHOUT_GPU


def one_line(text: str) -> str:
    """After a line break, the rest of a directive would run as a command."""
    if re.search(r"[\x00-\x1f]", text):
        raise OvgpuError(f"{text!r}: a queue option cannot hold a line break or control character")
    return text


def directive(option: str, value: object) -> str:
    """Quoted as sbatch reads it, which is not as the shell does: a backslash always escapes."""
    text = one_line(str(value))
    if not re.fullmatch(r"[\w%+,./:=@-]+", text, re.ASCII):
        text = '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
    return f"--{option}={text}"


def log_directive(logs: Path, pattern: str) -> str:
    if "\\" in str(logs):
        raise OvgpuError(f"{logs}: Slurm cannot log to a path with a backslash; use another --out")
    return directive("output", f"{str(logs).replace('%', '%%')}/{pattern}")


def gpu_directives(resources: Resources) -> list[str]:
    kind = f"{resources.gpu_type}:" if resources.gpu_type else ""
    return [directive("gres", f"gpu:{kind}{resources.gpus}")] if resources.gpus else []


def _script(purpose: str, own: list[str], resources: Resources, job: str, command: str) -> str:
    asked = {
        "nodes": 1,
        "ntasks": 1,
        "cpus-per-task": resources.cores,
        "partition": resources.partition,
        "account": resources.account,
        "time": resources.time,
        "mem": resources.memory,
        "open-mode": "append",
        "signal": "B:USR1@30",
    }
    directives = [
        *own,
        *(directive(option, value) for option, value in asked.items() if value),
        *gpu_directives(resources),
        "--requeue",
        *resources.directives,
    ]
    return _SCRIPT.format(
        purpose=purpose,
        directives="\n".join(f"#SBATCH {line}" for line in directives),
        setup="\n".join([*resources.setup, f"cd {shlex.quote(str(Path.cwd()))} || exit 2"]),
        requeues=_REQUEUES,
        job=job,
        command=command,
    )


def scripts(
    command: Sequence[str], resources: Resources, shards: int, logs: Path
) -> tuple[str, str]:
    """The array's script and the merge's, for an ovgpu command such as ``["score", ...]``."""
    program = shlex.join([sys.executable, "-P", "-m", "ovgpu", command[0]])
    arguments = shlex.join(command[1:])
    array = _script(
        "Each task puts one shard of the cases into the output folder's store.",
        ["--job-name=ovgpu", f"--array=0-{shards - 1}", log_directive(logs, "shard-%A_%a.log")],
        resources,
        "${SLURM_ARRAY_JOB_ID}_${SLURM_ARRAY_TASK_ID}",
        f'{program} --shard "$SLURM_ARRAY_TASK_ID/{shards}" {arguments}',
    )
    merge = _script(
        "Starts after the array, however that ended: finishes what is left and writes the tables.",
        ["--job-name=ovgpu-merge", log_directive(logs, "merge-%j.log")],
        resources,
        "$SLURM_JOB_ID",
        f"{program} {arguments}",
    )
    return array, merge


def _slurm(*command: str, script: str = "") -> str:
    try:
        ended = subprocess.run(command, input=script, capture_output=True, text=True, check=False)
    except FileNotFoundError:
        raise OvgpuError(f"{command[0]} was not found: run this on a Slurm login node") from None
    if ended.returncode:
        raise OvgpuError(f"{command[0]} refused: {' '.join(ended.stderr.split())}")
    return ended.stdout


def submit_scripts(array: str, merge: str, state: Path) -> tuple[str, str]:
    """Queue both, or neither, and note the job ids for `submitted_jobs`."""
    try:
        first = _slurm("sbatch", "--parsable", script=array).strip().split(";")[0]
    except OvgpuError as error:
        hint = "--dry-run shows what was asked for; --gpus 0 asks for no GPU"
        raise OvgpuError(f"{error} ({hint})" if "refused" in str(error) else error) from None
    try:
        after = f"--dependency=afterany:{first}"
        second = _slurm("sbatch", "--parsable", after, script=merge).strip().split(";")[0]
    except OvgpuError:
        _slurm("scancel", first)
        raise
    write_atomic(state / _SUBMISSION, json.dumps([first, second]).encode())
    return first, second


def submitted_jobs(state: Path) -> list[str]:
    """The latest submission's array and merge, if there was one."""
    path = state / _SUBMISSION
    try:
        return [str(int(job)) for job in json.loads(path.read_bytes())]
    except FileNotFoundError:
        return []
    except (ValueError, TypeError):
        raise OvgpuError(f"{path} is damaged. Delete it; no result is lost.") from None


def job_states(jobs: Sequence[str]) -> dict[str, Counter[str]]:
    """For each job, how many of its tasks are in each state. Empty for a job that has ended."""
    states: dict[str, Counter[str]] = {job: Counter() for job in jobs}
    if not jobs:
        return states
    try:
        listed = _slurm("squeue", "-h", "--array", "--format=%F %T", f"--jobs={','.join(jobs)}")
    except OvgpuError as error:
        if "Invalid job id" in str(error):  # Slurm forgets a job minutes after its end.
            return states
        raise
    for job, state in map(str.split, listed.splitlines()):
        states[job][state] += 1
    return states
