"""`ovgpu train`."""

import argparse
import sys
from pathlib import Path

from ovgpu.cli.arguments import add_labels, add_workflow
from ovgpu.cli.options import add_batch_arguments, batch_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "manifest", type=Path, metavar="MANIFEST", help="with labels, masks or both"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the model file")
    add_workflow(parser)
    add_labels(parser)
    add_batch_arguments(parser, shard=False)


def run(arguments: argparse.Namespace) -> int:
    from ovgpu.commands.train import train

    trained = train(
        arguments.manifest,
        arguments.out,
        workflow=arguments.workflow,
        label=arguments.label,
        positive=arguments.positive,
        options=batch_options(arguments),
    )
    for case, message in trained.failures.items():
        print(f"failed: {case}: {message}", file=sys.stderr)
    for note in trained.notes:
        print(f"note: {note}", file=sys.stderr)
    model = trained.model
    print(f"Trained on {model.summary['cases']} cases of {model.summary['patients']} patients.")
    if model.segmenter and model.workflow.segmenter:
        print(f"Segmenter: {model.workflow.segmenter.kind}")
    for source, classifier in model.classifiers.items():
        chosen, features = ", ".join(classifier.summary["chosen"]), classifier.summary["features"]
        print(f"Classifier for {source} regions: {chosen} on {len(features)} features")
        skill = classifier.summary["held_out"]
        print(f"  Held-out AUC {skill['auc']:.3f} (p = {skill['p_value']:.3f} against chance)")
    if model.classifiers:
        print("Tuning used the same held-out patients, so that AUC is a little too high.")
    print(f"Model: {arguments.out}. `ovgpu evaluate` tells how far to trust it.")
    return 1 if trained.failures else 0
