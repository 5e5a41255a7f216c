"""`ovgpu evaluate`."""

import argparse
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ovgpu.cli.arguments import add_labels, add_workflow
from ovgpu.cli.options import add_batch_arguments, batch_options, finish
from ovgpu.cli.text import print_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("manifest", type=Path, metavar="MANIFEST", help="with labels, masks or both")
    add("--out", type=Path, required=True, metavar="DIR", help="output folder")
    add_workflow(parser, default=None)
    add("--model", type=Path, metavar="FILE", help="test this model; the scans must be new to it")
    add_labels(parser)
    add(
        "--folds",
        metavar="N|COLUMN",
        help="a number (default: 5), a column such as centre, or `patient` to leave one out",
    )
    add("--holdout", metavar="VALUE", help="test only this value of the --folds column")
    add("--repeats", type=int, default=1, metavar="N", help="repeat with new folds and seeds")
    add("--ignore-masks", action="store_true", help="outline anyway, and compare with the masks")
    add_batch_arguments(parser, shard=False)


def run(arguments: argparse.Namespace) -> int:
    from ovgpu.commands.evaluate import evaluate

    done = evaluate(
        arguments.manifest,
        arguments.out,
        workflow=arguments.workflow,
        model=arguments.model,
        label=arguments.label,
        positive=arguments.positive,
        folds=arguments.folds,
        repeats=arguments.repeats,
        holdout=arguments.holdout,
        ignore_masks=arguments.ignore_masks,
        options=batch_options(arguments),
    )
    for note in done.metrics["notes"]:
        print(f"note: {note}", file=sys.stderr)
    _show(done.metrics)
    status = finish(done.run)
    print(f"Figures: {done.run.out / 'metrics.json'}")
    return status


def _show(metrics: Mapping[str, Any]) -> None:
    from ovgpu.report.evaluation import TITLES

    rows = metrics.get("classifiers", [])
    if len(rows) > 1:
        keys = [key for key in TITLES if any(key in row for row in rows)]
        lines = [
            [r["name"], *(f"{r[k]['value']:.3f}" if k in r else "" for k in keys)] for r in rows
        ]
        print_table([["", *(TITLES[key] for key in keys)], *lines])
        print("The best row is flattered by being picked. Quote the nested figures below.\n")
    if metrics["positive"]:
        print(f"Positive class: {metrics['positive']}")
    for key, title in TITLES.items():
        if key in metrics:
            value, low, high = metrics[key].values()
            print(f"{title:<17}{value:.3f}  (95% interval {low:.3f} to {high:.3f})")
