"""ovgpu submit [queue options] -- COMMAND ..."""

import argparse
import sys
from typing import TYPE_CHECKING

from ovgpu.cli import parse
from ovgpu.cli.options import batch_options
from ovgpu.errors import OvgpuError

if TYPE_CHECKING:
    from ovgpu.batch.queues.slurm import Resources


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] -- score INPUT... --model FILE --out DIR"
    add = parser.add_argument
    add("inner", nargs="+", metavar="COMMAND", help="a batch command and its arguments, after --")
    add(
        "--shards",
        "--jobs",
        type=int,
        default=8,
        metavar="N",
        help="array tasks, or worker jobs with --live (default: %(default)s)",
    )
    add("--dry-run", action="store_true", help="print the scripts and submit nothing")
    add("--wait", action="store_true", help="stay until the tables are written")
    add = parser.add_argument_group("what each job asks for").add_argument
    add("--partition", metavar="NAME")
    add("--account", metavar="NAME")
    add("--gpus", type=int, metavar="N", help="default: 1, or 0 for a command with --device cpu")
    add("--gpu-type", metavar="NAME", help="as Slurm names it, such as a100")
    add("--cpus", type=int, metavar="N", help="default: 12 for each GPU, or 4 without one")
    add("--memory", metavar="SIZE", help="such as 32G (default: the site's)")
    add("--time", metavar="LIMIT", help="such as 4:00:00 (default: the site's)")
    add(
        "--directive",
        action="append",
        default=[],
        metavar="OPTION",
        help="a further queue option, as in --directive=--qos=long; repeatable",
    )
    add(
        "--setup",
        action="append",
        default=[],
        metavar="LINE",
        help="a shell line to run first, such as 'module load cuda'; repeatable",
    )
    add = parser.add_argument_group("a live Dask cluster instead of a job array").add_argument
    add("--live", action="store_true", help="run the command here, and its workers as jobs")
    add("--system", choices=("slurm", "pbs", "sge", "lsf"), default="slurm", help="default: slurm")
    add("--interface", metavar="NAME", help="the network that joins the nodes, such as ib0")


def run(arguments: argparse.Namespace) -> int:
    from ovgpu.batch.queues.slurm import Resources

    inner = _parse_inner(arguments)
    cases = _count_cases(inner)
    gpus = int(inner.device != "cpu") if arguments.gpus is None else arguments.gpus
    if inner.device == "gpu" and not gpus and not arguments.directive:
        raise OvgpuError("the command has --device gpu, but --gpus 0 asks for none")
    resources = Resources(
        gpus=gpus,
        gpu_type=arguments.gpu_type,
        cpus=arguments.cpus,
        partition=arguments.partition,
        account=arguments.account,
        time=arguments.time,
        memory=arguments.memory,
        directives=arguments.directive,
        setup=arguments.setup,
    )
    start = _run_live if arguments.live else _run_array
    return start(arguments, inner, resources, max(1, min(arguments.shards, cases)))


def _parse_inner(arguments: argparse.Namespace) -> argparse.Namespace:
    if arguments.shards < 1:
        raise OvgpuError(f"--shards {arguments.shards}: at least one job is needed")
    if not arguments.live and (arguments.system != "slurm" or arguments.interface):
        raise OvgpuError("--system and --interface belong to a live cluster: add --live")
    if arguments.inner[0] == "ovgpu":
        del arguments.inner[0]
    inner = parse(arguments.inner)
    if "scheduler" not in inner:
        raise OvgpuError(f"{inner.command} is no batch command: run it without submit")
    if "shard" not in inner and not arguments.live:
        raise OvgpuError(f"{inner.command} cannot be split into shards: add --live")
    options = batch_options(inner)
    if options.shard or options.scheduler or (arguments.live and options.workers is not None):
        raise OvgpuError("submit places the work: leave out --shard, --scheduler and --workers")
    return inner


def _count_cases(inner: argparse.Namespace) -> int:
    """Read what the jobs will read first: a wrong path should not wait in the queue all night."""
    from ovgpu.io.manifest.inputs import collect_cases

    if getattr(inner, "model", None):
        from ovgpu.model import load_model

        load_model(inner.model)
    if getattr(inner, "workflow", None):
        from ovgpu.workflow import load_workflow

        load_workflow(inner.workflow)
    if "inputs" in inner:
        return len(collect_cases(inner.inputs, exclude=inner.out))
    if "manifest" in inner:
        return len(collect_cases([inner.manifest]))
    return sys.maxsize


def _run_array(
    arguments: argparse.Namespace, inner: argparse.Namespace, resources: "Resources", shards: int
) -> int:
    from ovgpu.batch.queues.slurm import scripts
    from ovgpu.cli.status import show
    from ovgpu.commands.submit import log_folder, submit, wait

    if arguments.dry_run:
        print(*scripts(arguments.inner, resources, shards, log_folder(inner.out)), sep="\n", end="")
        return 0
    array, merge = submit(arguments.inner, inner.out, resources, shards)
    print(f"Submitted array {array} ({shards} shards) and merge {merge}.", flush=True)
    if not arguments.wait:
        print(f"Follow it with: ovgpu status {inner.out}")
        return 0
    status = wait(inner.out, progress=not inner.quiet)
    show(status, inner.out)
    if not status.tables_written:
        raise OvgpuError(f"the merge ended without tables: see {log_folder(inner.out)}")
    return 1 if status.failures else 0


def _run_live(
    arguments: argparse.Namespace, inner: argparse.Namespace, resources: "Resources", jobs: int
) -> int:
    from ovgpu.batch.queues.live import live_cluster, worker_script
    from ovgpu.batch.workers.signals import unwind_on_sigterm
    from ovgpu.commands.submit import log_folder

    # `train` writes one file; its logs go beside it.
    logs = log_folder(inner.out.parent if inner.command == "train" else inner.out)
    if arguments.dry_run:
        print(worker_script(arguments.system, resources, logs, arguments.interface), end="")
        return 0
    logs.mkdir(parents=True, exist_ok=True)
    with (
        unwind_on_sigterm(),
        live_cluster(arguments.system, resources, jobs, logs, arguments.interface) as joining,
    ):
        print(f"Queued {jobs} worker jobs; their logs go to {logs}", file=sys.stderr)
        joined = parse([arguments.inner[0], *joining, *arguments.inner[1:]])
        return joined.run(joined)
