"""`ovgpu check`."""

import argparse
from collections import Counter

from ovgpu.cli.arguments import add_inputs
from ovgpu.cli.options import add_batch_arguments, batch_options, finish

_NOTES_SHOWN = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_inputs(parser)
    parser.add_argument("--label", default="label", metavar="COLUMN", help="the column of classes")
    add_batch_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    from ovgpu.commands.check import check_inputs

    options = batch_options(arguments)
    done = check_inputs(arguments.inputs, arguments.out, label=arguments.label, options=options)
    if summary := done.details.get("check"):
        kinds = ", ".join(f"{count} {kind}" for kind, count in summary["kinds"].items())
        print(f"Read: {kinds or 'nothing'}. Patients: {summary['patients']}")
        for label, counts in summary["classes"].items():
            print(f"Class {label}: {counts['cases']} cases, {counts['patients']} patients")
        messages = (str(row["message"]) for row in done.rows if row["status"] != "failed")
        notes = Counter(note for message in messages for note in message.split("; ") if note)
        for note, count in notes.most_common(_NOTES_SHOWN):
            print(f"Note on {count}: {note}")
        for warning in summary["warnings"]:
            print(f"Warning: {warning}")
    return finish(done)
