"""The progress of a run, read from its output folder alone."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ovgpu.batch.queues.slurm import job_states, submitted_jobs
from ovgpu.batch.store.packs import Store
from ovgpu.batch.store.plan import Plan
from ovgpu.errors import OvgpuError
from ovgpu.io.files import STATE


@dataclass(frozen=True)
class RunStatus:
    counts: Counter[str]
    """Cases by status, with ``waiting`` for those that have none yet. Empty before any start."""
    failures: list[tuple[str, str]]
    """Case and message."""
    last_result: float | None
    """Seconds since the epoch."""
    tables_written: bool
    """Whether the tables hold the latest result of every case."""
    jobs: Mapping[str, Counter[str] | None]
    """Each submitted job's tasks in the queue, by state. None where Slurm cannot be asked."""


def run_status(out: str | os.PathLike[str]) -> RunStatus:
    """Of the latest command that wrote to ``out``. Reads no scan and changes nothing."""
    state = Path(out) / STATE
    if not state.is_dir():
        raise OvgpuError(f"{out} holds no run: name the folder that was given as --out")
    jobs = _in_queue(submitted_jobs(state))
    plan = Plan.load(state)
    if plan is None and not jobs and (Path(out) / "run.json").exists():
        raise OvgpuError(f"{out} holds a finished cross-validation, which has no progress to show")
    if plan is None:
        return RunStatus(Counter(), [], None, False, jobs)
    store = Store(state, plan.job)
    entries = [store.entry(key) for key in plan.keys]
    counts = Counter(entry.status if entry else "waiting" for entry in entries)
    failures = [
        (case, entry.message)
        for case, entry in zip(plan.ids, entries, strict=True)
        if entry and entry.status == "failed"
    ]
    last = max((entry.time for entry in entries if entry), default=None)
    written = plan.is_written(state, counts["failed"]) and not counts["waiting"]
    return RunStatus(counts, failures, last, written, jobs)


def _in_queue(jobs: list[str]) -> Mapping[str, Counter[str] | None]:
    try:
        return job_states(jobs)
    except OvgpuError:
        return dict.fromkeys(jobs)
