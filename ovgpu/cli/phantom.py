"""`ovgpu phantom`."""

import argparse
from pathlib import Path

from ovgpu.cli.arguments import shape


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="folder for scans and manifest")
    add("--cases", type=int, required=True, metavar="N", help="how many scans to make")
    add("--kind", choices=("lesion", "ovary"), default="lesion", help="default: %(default)s")
    add(
        "--shape",
        type=shape,
        default="130,256,256",
        help="planes,rows,columns; one plane gives images (default: %(default)s)",
    )
    add("--seed", type=int, default=0, metavar="S", help="the same seed gives the same scans")
    add("--lesion-free", type=int, default=0, metavar="N", help="leave the last N without a lesion")


def run(arguments: argparse.Namespace) -> int:
    from ovgpu.commands.phantom import write_phantoms

    manifest = write_phantoms(
        arguments.out,
        arguments.cases,
        kind=arguments.kind,
        shape=arguments.shape,
        seed=arguments.seed,
        lesion_free=arguments.lesion_free,
        progress=True,
    )
    print(f"Wrote {arguments.cases} synthetic case{'s' * (arguments.cases > 1)}: {manifest}")
    return 0
