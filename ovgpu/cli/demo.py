"""`ovgpu demo`."""

import argparse
from pathlib import Path

from ovgpu.cli.options import add_batch_arguments, batch_options, finish
from ovgpu.cli.text import print_table

_SHOWN = ("case", "label", "prediction", "p_malignant", "volume_ml", "diameter_1_mm", "dice")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, default=Path("ovgpu-demo"), metavar="DIR", help="default: ovgpu-demo"
    )
    add_batch_arguments(parser, shard=False)


def run(arguments: argparse.Namespace) -> int:
    from ovgpu.commands.demo import run_demo

    scored = run_demo(arguments.out, options=batch_options(arguments))
    lines: list[tuple[str, ...]] = [_SHOWN]
    for row in scored.rows:
        row = row | {"prediction": row["prediction"] or row["status"]}
        cells = (row[name] for name in _SHOWN)
        lines.append(tuple(f"{c:.2f}" if isinstance(c, float) else str(c or "") for c in cells))
    print()
    print_table(lines)
    print("\nThese scans are synthetic, and so is the model: it says nothing about patients.")
    return finish(scored)
