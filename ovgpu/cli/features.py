"""`ovgpu features`."""

import argparse

from ovgpu.cli.arguments import add_inputs, add_workflow
from ovgpu.cli.options import add_batch_arguments, batch_options, finish


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_inputs(parser)
    add_workflow(parser)
    add_batch_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    from ovgpu.commands.features import extract_features

    options = batch_options(arguments)
    return finish(
        extract_features(
            arguments.inputs, arguments.out, workflow=arguments.workflow, options=options
        )
    )
