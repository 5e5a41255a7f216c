"""The command line: one thin module a command, over the plain functions of `ovgpu.commands`."""

import argparse
import atexit
import gc
import io
import sys
from collections.abc import Sequence
from importlib import import_module

from ovgpu import __version__
from ovgpu.errors import OvgpuError

COMMANDS = {
    "demo": "make phantoms, train, score and write a report, offline",
    "check": "say what each input is and what is wrong with it",
    "train": "fit a model to labelled or outlined scans",
    "evaluate": "cross-validate a workflow, or test a model on a new cohort",
    "score": "outline, measure and classify scans with a model",
    "features": "compute a workflow's features",
    "follicles": "count and size follicles, and apply a PCOM rule",
    "phantom": "write synthetic scans with true masks",
    "submit": "run a command on a Slurm cluster",
    "status": "show the progress and failures of a run",
    "bench": "measure throughput and each stage, on the GPU and the CPU",
    "doctor": "list devices and versions, and run a short self-test",
}


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """Parse a command line. The result's ``run`` takes it and returns the exit status."""
    parser = argparse.ArgumentParser(
        prog="ovgpu",
        description="Outline, measure and score ovarian ultrasound in bulk. For research only.",
        epilog="Exit status: 0 no case failed, 1 some cases failed, 2 nothing could start.",
    )
    parser.add_argument("--version", action="version", version=f"ovgpu {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name in argv[:1]:
            module = import_module(f"ovgpu.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser.parse_args(argv)


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label may lie outside the terminal's alphabet
        sys.stdout.reconfigure(errors="backslashreplace")
    # Python's garbage collector would spend 0.4 s on the libraries' modules, at import and exit.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    arguments = parse(sys.argv[1:] if argv is None else argv)
    try:
        return arguments.run(arguments)
    except (OvgpuError, OSError) as error:
        print(f"ovgpu: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("ovgpu: stopped", file=sys.stderr)
        return 130
