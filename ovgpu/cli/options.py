"""The arguments and the closing summary that batch commands share."""

import argparse
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from ovgpu.batch.options import BatchOptions

if TYPE_CHECKING:
    from ovgpu.batch.run import Run

_FAILURES_SHOWN = 5


def _shard(text: str) -> tuple[int, int]:
    index, _, count = text.partition("/")
    try:
        return int(index), int(count)
    except ValueError:
        raise argparse.ArgumentTypeError(f"write I/N, such as 0/8, not {text!r}") from None


def add_batch_arguments(parser: argparse.ArgumentParser, *, shard: bool = True) -> None:
    group = parser.add_argument_group("where it runs")
    add = group.add_argument
    add("--device", choices=("auto", "cpu", "gpu"), default="auto", help="default: a GPU if usable")
    add("--workers", type=int, metavar="N", help="default: one a core, or several a GPU")
    add("--scheduler", metavar="ADDRESS", help="use a running Dask cluster")
    add("--tls-ca-file", type=Path, metavar="FILE", help="that cluster's certificate authority")
    add("--tls-cert", type=Path, metavar="FILE", help="your certificate for that cluster")
    add("--tls-key", type=Path, metavar="FILE", help="its key, if kept in a file of its own")
    if shard:
        add("--shard", type=_shard, metavar="I/N", help="only store share I of N, counting from 0")
    add(
        "--case-timeout",
        type=float,
        default=BatchOptions.case_timeout_s,
        metavar="SECONDS",
        help="fail a case that takes longer (default: %(default)g)",
    )
    add("--quiet", action="store_true", help="show no progress")


def batch_options(arguments: argparse.Namespace) -> BatchOptions:
    return BatchOptions(
        device=arguments.device,
        workers=arguments.workers,
        scheduler=arguments.scheduler,
        shard=getattr(arguments, "shard", None),
        progress=not arguments.quiet,
        case_timeout_s=arguments.case_timeout,
        tls_ca_file=arguments.tls_ca_file,
        tls_cert=arguments.tls_cert,
        tls_key=arguments.tls_key,
    )


def finish(run: "Run") -> int:
    """Print what became of the cases, and give the exit status."""
    table = run.table
    failures = [
        f"{case}: {message}"
        for case, status, message in zip(
            table["case"], table["status"], table["message"], strict=True
        )
        if status == "failed"
    ]
    for failure in failures[:_FAILURES_SHOWN]:
        print(f"failed: {failure}", file=sys.stderr)
    if len(failures) > _FAILURES_SHOWN:
        print(f"failed: {len(failures) - _FAILURES_SHOWN} more", file=sys.stderr)
    counts = Counter(table["status"])
    tally = ", ".join(f"{counts[s]} {s}" for s in ("ok", "no_lesion", "failed") if counts[s])
    reused = run.details["cases"]["reused"]
    print(
        f"{len(run.cases)} case{'s' * (len(run.cases) != 1)}: {tally or 'nothing to do'}"
        + (f" ({reused} finished earlier)" if reused else "")
    )
    if run.shard:
        print("The same command without --shard finishes the rest and writes the tables.")
    else:
        print(f"Table: {run.out / 'cases.csv'}")
    return 1 if failures else 0
