"""ovgpu status DIR"""

import argparse
import time
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ovgpu.batch.status import RunStatus

_FAILURES_SHOWN = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("out", type=Path, metavar="DIR", help="the run's output folder")
    parser.add_argument(
        "--all", action="store_true", help=f"list every failure, not the first {_FAILURES_SHOWN}"
    )


def run(arguments: argparse.Namespace) -> int:
    from ovgpu.batch.status import run_status

    status = run_status(arguments.out)
    show(status, arguments.out, every_failure=arguments.all)
    return 1 if status.failures else 0


def show(status: "RunStatus", out: Path, *, every_failure: bool = False) -> None:
    from ovgpu.commands.submit import log_folder

    counts, total = status.counts, status.counts.total()
    if total:
        done = total - counts["waiting"]
        tally = ", ".join(f"{counts[s]} {s}" for s in ("ok", "no_lesion", "failed", "waiting"))
        print(f"Cases:  {done} of {total} done ({100 * done // total}%): {tally}")
    else:
        print("Cases:  not started")
    if status.last_result:
        print(f"Latest: {timedelta(seconds=max(0, int(time.time() - status.last_result)))} ago")
    for role, (job, tasks) in zip(("array", "merge"), status.jobs.items(), strict=False):
        states = ", ".join(f"{count} {state.lower()}" for state, count in (tasks or {}).items())
        unknown = "squeue does not answer here" if tasks is None else "ended"
        print(f"Slurm:  {role} {job}: {states or unknown}")
    if status.jobs:
        print(f"Logs:   {log_folder(out)}")
    if status.tables_written:
        print(f"Table:  {out / 'cases.csv'}")
    elif any(status.jobs.values()):
        print("Table:  not written yet")
    else:
        print("Table:  not written yet. If nothing is running, the same command resumes the run.")
    shown = status.failures if every_failure else status.failures[:_FAILURES_SHOWN]
    for case, message in shown:
        print(f"Failed: {case}: {message}")
    if len(shown) < len(status.failures):
        print(f"Failed: {len(status.failures) - len(shown)} more; --all lists them")
