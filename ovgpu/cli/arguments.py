"""Arguments that several commands share."""

import argparse
import re
from pathlib import Path


def shape(text: str) -> tuple[int, ...]:
    sizes = re.split(r"\s*[,xX]\s*", text.strip())
    if len(sizes) not in (2, 3) or not all(size.isdecimal() for size in sizes):
        raise argparse.ArgumentTypeError(f"{text!r} is not planes,rows,columns, as in 130,256,256")
    return (1, *map(int, sizes))[-3:]


def add_inputs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs", nargs="+", type=Path, metavar="INPUT", help="files, folders or one manifest"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="output folder")


def add_workflow(parser: argparse.ArgumentParser, default: str | None = "default") -> None:
    parser.add_argument(
        "--workflow",
        default=default,
        metavar="W",
        help="a TOML file, or one of default, unet, gynescan, fourier, viola-jones, otsu, "
        "otsu-contour and pcos",
    )


def add_labels(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--label", default="label", metavar="COLUMN", help="the column of classes")
    parser.add_argument("--positive", metavar="CLASS", help="default: malignant, if there is one")
