"""Compile the CPU bodies of the kernels."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile on first call and keep the result on disk. Releases the GIL; checks no bounds."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
