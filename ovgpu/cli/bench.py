"""`ovgpu bench`."""

import argparse
from pathlib import Path

from ovgpu.cli.arguments import shape
from ovgpu.cli.text import print_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=Path, default=Path("ovgpu-bench"), metavar="DIR", help="default: ovgpu-bench")
    add("--shape", type=shape, action="append", metavar="P,R,C", help="a size to time; repeatable")
    add("--repeats", type=int, default=5, metavar="N", help="timed runs of each stage (default: 5)")
    add("--model", type=Path, metavar="FILE", help="default: one trained on phantoms")


def run(arguments: argparse.Namespace) -> int:
    from ovgpu.bench.run import SHAPES, run_bench
    from ovgpu.report.bench import bench_table

    results = run_bench(
        arguments.out,
        shapes=arguments.shape or SHAPES,
        repeats=arguments.repeats,
        model=arguments.model,
        progress=True,
    )
    machine = results["hardware"]
    print(f"CPU: one thread of {machine['cpu']}")
    print(f"GPU: {', '.join(machine['gpus'][:1]) or results['gpu']}\n")
    print_table(bench_table(results))
    print(f"\nReport: {arguments.out / 'report.html'}")
    return 0
