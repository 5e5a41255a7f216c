"""`ovgpu follicles`."""

import argparse
from pathlib import Path
from typing import get_args

from ovgpu.cli.arguments import add_inputs
from ovgpu.cli.options import add_batch_arguments, batch_options, finish
from ovgpu.follicles.settings import DEFAULT_RULE, RuleName


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_inputs(parser)
    add = parser.add_argument
    add("--rule", choices=get_args(RuleName), default=DEFAULT_RULE, help="default: %(default)s")
    add("--model", type=Path, metavar="FILE", help="from `train --workflow pcos`; labels follicles")
    add_batch_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    from ovgpu.commands.follicles import count_follicles

    counted = count_follicles(
        arguments.inputs,
        arguments.out,
        model=arguments.model,
        rule=arguments.rule,
        options=batch_options(arguments),
    )
    return finish(counted)
