"""The real GPU packages, installed without CUDA so that our calls can be checked against them."""

import inspect
import re
import sys
import warnings
from functools import cache
from importlib import import_module
from pathlib import Path

from tests.support.needs import missing

# `scripts/test` puts them beside the environment's packages, where ovgpu does not find them.
FOLDER = Path(sys.prefix) / "reference"


@cache
def real_module(name):
    sys.path.append(str(FOLDER))
    try:
        with warnings.catch_warnings(action="ignore"):
            return import_module(name)
    except ModuleNotFoundError as error:
        missing(f"checking calls to {name} needs {error.name}, which scripts/test installs")
    finally:
        sys.path.remove(str(FOLDER))


def check_call(real, arguments, keywords):
    """Raise TypeError unless the real function takes these arguments."""
    try:
        inspect.signature(real).bind(*arguments, **keywords)
    except ValueError:  # compiled: the signature is the docstring's first line
        if declared := re.match(r"[\w.]+\((.*)\)", real.__doc__ or ""):
            unknown = set(keywords) - set(re.findall(r"\w+", declared[1]))
            if unknown:
                raise TypeError(f"{real.__name__} takes no {unknown}") from None
