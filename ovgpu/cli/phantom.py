"""`ovgpu phantom`."""

import argparse
import re
from pathlib import Path


def _shape(text: str) -> tuple[int, ...]:
    sizes = re.split(r"\s*[,xX]\s*", text.strip())
    if len(sizes) not in (2, 3) or not all(size.isdecimal() for size in sizes):
        raise argparse.ArgumentTypeError(f"{text!r} is not planes,rows,columns, as in 130,256,256")
    return (1, *map(int, sizes))[-3:]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="folder for scans and manifest")
    add("--cases", type=int, required=True, metavar="N", help="how many scans to make")
    add("--kind", choices=("lesion", "ovary"), default="lesion", help="default: %(default)s")
    add(
        "--shape",
        type=_shape,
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
