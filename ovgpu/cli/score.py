"""`ovgpu score`."""

import argparse
from pathlib import Path

from ovgpu.cli.arguments import add_inputs
from ovgpu.cli.options import add_batch_arguments, batch_options, finish


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_inputs(parser)
    parser.add_argument("--model", type=Path, required=True, metavar="FILE", help="from `train`")
    parser.add_argument(
        "--ignore-masks", action="store_true", help="outline anyway, and give Dice against the mask"
    )
    add_batch_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    from ovgpu.commands.score import score

    scored = score(
        arguments.inputs,
        arguments.model,
        arguments.out,
        ignore_masks=arguments.ignore_masks,
        options=batch_options(arguments),
    )
    return finish(scored)
