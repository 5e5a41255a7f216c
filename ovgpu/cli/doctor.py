"""`ovgpu doctor`."""

import argparse

from ovgpu.cli.text import print_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The exit status is 1 if a self-test fails."


def run(arguments: argparse.Namespace) -> int:
    from ovgpu.commands.doctor import diagnose

    diagnosis = diagnose()
    print(f"Device: {diagnosis.device.device} ({diagnosis.device.reason})")
    for index, name in enumerate(diagnosis.gpus):
        print(f"GPU {index}: {name}")
    print(f"CPU workers: {diagnosis.cpu_workers}\n")
    print_table([*diagnosis.versions.items()])
    print()
    for name, fault in diagnosis.checks.items():
        print(f"FAILED  {name}: {fault}" if fault else f"ok      {name}")
    return int(any(diagnosis.checks.values()))
