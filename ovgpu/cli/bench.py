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
    add("--cases", type=int, default=500, metavar="N", help="files to score (default: 500)")
    add("--one-core-cases", type=int, metavar="N", help="fewer for one core, to save time")
    add("--quick", action="store_true", help="time only the stages, not throughput")
    add("--model", type=Path, metavar="FILE", help="default: one trained on phantoms")


def run(arguments: argparse.Namespace) -> int:
    from ovgpu.bench.run import SHAPES, run_bench
    from ovgpu.report.bench import bench_table, throughput_table

    results = run_bench(
        arguments.out,
        shapes=arguments.shape or SHAPES,
        repeats=arguments.repeats,
        cases=arguments.cases,
        one_core_cases=arguments.one_core_cases,
        quick=arguments.quick,
        model=arguments.model,
        progress=True,
    )
    machine = results["hardware"]
    print(f"CPU: {machine['cores']} cores of {machine['cpu']}")
    print(f"GPU: {', '.join(machine['gpus'][:1]) or results['gpu']}\n")
    if results["throughput"]:
        print_table(throughput_table(results))
        print("\nStages, on one CPU thread:\n")
    print_table(bench_table(results))
    print(f"\nReport: {arguments.out / 'report.html'}")
    return 0
