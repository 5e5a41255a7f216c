"""Compile the CPU bodies of the kernels."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile on first call and keep the result on disk. Releases the GIL; checks no bounds."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def compiled_sums(function: Function) -> Function:
    """`compiled`, but free to reorder floating-point sums, so that they run as vectors."""
    jit = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc"})
    return cast(Function, jit(function))


def frozen(array: NDArray[Any]) -> NDArray[Any]:
    """A contiguous, read-only view: Numba compiles anew for each layout and writability."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
